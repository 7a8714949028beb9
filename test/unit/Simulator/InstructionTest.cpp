// Single instructions at their edge cases.

#include "Harness.h"

using namespace fusion::test;

constexpr uint64_t ones = ~uint64_t{0}, top = uint64_t{1} << 63;
constexpr uint64_t one = 0x3F800000, nan32 = 0x7FFFFFFF, minusZero = 0x80000000;

TEST(Instruction, IntegerArithmetic) {
  expectResults({
      {"add.s64 d64, a64, b64", 0x100000000, 0xFFFFFFFF, 1},
      {"sub.s16 d16, a16, b16", 0xFFFF, 1, 2},
      {"mul.hi.s16 d16, a16, b16", 0xFFFF, 0xFFFF, 2},
      {"mul.hi.u16 d16, a16, b16", 1, 0xFFFF, 2},
      {"mul.hi.s32 d32, a32, b32", 0xFFFFFFFF, ones, 2},
      {"mul.hi.u64 d64, a64, b64", ones - 1, ones, ones},
      {"mul.hi.s64 d64, a64, b64", ones, top, 2},
      {"mul.wide.s16 d32, a16, b16", 0xFFFFFFFE, 0xFFFF, 2},
      {"mad.wide.s32 d64, a32, b32, c64", 4, ones, 3, 7},
      {"min.s16 d16, a16, b16", 0x8000, 0x8000, 1},
      {"max.u64 d64, a64, b64", top, top, 1},
      {"abs.s16 d16, a16", 5, 0xFFFB},
      {"neg.s64 d64, a64", top, top},
      {"add.sat.s32 d32, a32, b32", 0x7FFFFFFF, 0x7FFFFFF0, 99},
      {"sub.sat.s32 d32, a32, b32", 0x80000000, 0x80000001, 2},
      {"mul24.lo.s32 d32, a32, b32", 0xFFFFFFFD, 0x12FFFFFF, 3},
      {"mul24.hi.u32 d32, a32, b32", 0xFFFFFE00, ones, ones},
      {"mad24.hi.s32 d32, a32, b32, c32", 4, 0xFFFFFF, 3, 5},
      {"sad.s16 d16, a16, b16, c16", 15, 0xFFFE, 3, 10},
      {"sad.u64 d64, a64, b64, c64", ones, 1, ones, 1},
      {"mov.u32 d32, WARP_SZ", 32},
  });
}

TEST(Instruction, DivisionNeverTraps) {
  expectResults({
      {"div.s32 d32, a32, b32", 0xFFFFFFFD, ones - 6, 2},
      {"rem.s16 d16, a16, b16", 0xFFFF, ones - 6, 2},
      {"div.u32 d32, a32, b32", 0xFFFFFFFF, 7, 0},
      {"rem.u64 d64, a64, b64", ones, 7, 0},
      {"div.s32 d32, a32, b32", 0x80000000, 0x80000000, ones},
      {"div.s64 d64, a64, b64", top, top, ones},
      {"rem.s64 d64, a64, b64", 0, top, ones},
      {"div.u64 d64, a64, b64", 1, ones, ones},
  });
}

TEST(Instruction, CarryChains) {
  expectResults({
      {"add.cc.u32 %r1, a32, b32; addc.u32 d32, 0, 0", 1, ones, 1},
      {"add.cc.u32 %r1, a32, b32; addc.u32 d32, 0, 0", 0, ones, 0},
      {"add.cc.u32 %r1, a32, 1; addc.cc.u32 %r1, a32, 0; addc.u32 d32, 0, 0", 1,
       ones},
      {"sub.cc.u64 %rd1, a64, b64; subc.u64 d64, 5, 0", 4, 1, 2},
      {"sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 3, 3; subc.u32 d32, 5, 0", 4},
      {"mad.lo.cc.u32 %r1, a32, a32, a32; madc.hi.u32 d32, a32, a32, 0",
       0xFFFFFFFF, ones},
  });
}

TEST(Instruction, TheCarryIsTheBorrowsComplement) {
  expectResults({
      {"sub.cc.u32 %r1, a32, b32; addc.u32 d32, 0, 0", 1, 7, 7},
      {"sub.cc.u32 %r1, a32, b32; addc.u32 d32, 0, 0", 1, 7, 0},
      {"sub.cc.u64 %rd1, a64, b64; addc.u32 d32, 0, 0", 0, 7, 8},
      {"add.cc.u32 %r1, a32, b32; subc.u32 d32, 5, 2", 2, 1, 1},
      {"add.cc.u32 %r1, a32, b32; subc.u32 d32, 5, 2", 3, ones, 1},
      {"sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 4, 3; madc.lo.u32 d32, 2, 3, 0",
       7},
  });
}

TEST(Instruction, ConversionsThatClamp) {
  expectResults({
      {"cvt.rn.relu.f16x2.f32 d32, a32, b32", 0x3C000000, one, 0xBF800000},
      {"cvt.rn.relu.bf16.f32 d16, a32", 0x7FFF, nan32},
      {"cvt.pack.sat.u8.s32.b32 d32, a32, b32, c32", 0x5678FF00, 300, ones,
       0x12345678},
      {"cvt.pack.sat.s16.s32 d32, a32, b32", 0x8000FFFF, 0x80000000, ones},
  });
}

TEST(Instruction, AcrossTheWarp) {
  auto run = [](const char *code) {
    Simulator sim;
    CUdeviceptr out = sim.allocate(16);
    std::string body = fmt::format(
        "mov.u32 %r0, %laneid; sub.s32 %r1, %r0, 1; {}; membar.gl;"
        "fence.acq_rel.cta; nanosleep.u32 5; mad.wide.u32 %rd1, %r0, 4, %rd0;"
        "st.global.u32 [%rd1], %r1;",
        code);
    EXPECT_EQ(sim.run(sim.loadPtx(wrapPtx(body)), 1, 4, out), "");
    return sim.download<int>(out, 4);
  };
  using testing::Each;
  EXPECT_THAT(run("redux.sync.add.s32 %r1, %r1, 15"), Each(2));
  EXPECT_THAT(run("redux.sync.min.s32 %r1, %r1, 15"), Each(-1));
  EXPECT_THAT(run("redux.sync.min.u32 %r1, %r1, 15"), Each(0));
  EXPECT_THAT(run("redux.sync.max.s32 %r1, %r1, 15"), Each(2));
  EXPECT_THAT(run("redux.sync.xor.b32 %r1, %r1, 15"), Each(~3));
  EXPECT_THAT(run("and.b32 %r2, %r0, 2; shl.b32 %r2, 3, %r2;"
                  "redux.sync.add.u32 %r1, %r0, %r2"),
              ElementsAre(1, 1, 5, 5));
  EXPECT_THAT(run("and.b32 %r1, %r0, 1; match.any.sync.b32 %r1, %r1, 15"),
              ElementsAre(5, 10, 5, 10));
  EXPECT_THAT(run("setp.ne.u32 %p1, %r0, 0; @%p1 activemask.b32 %r1"),
              ElementsAre(-1, 14, 14, 14));
}

TEST(Instruction, Bits) {
  expectResults({
      {"shl.b32 d32, a32, b32", 0, 1, 32},
      {"shl.b16 d16, a16, b32", 0, 1, 16},
      {"shr.s16 d16, a16, b32", 0xFFFF, 0x8000, 99},
      {"shr.u16 d16, a16, b32", 1, 0x8000, 15},
      {"shr.s64 d64, a64, b32", ones, top, 64},
      {"shr.u64 d64, a64, b32", 0, top, 64},
      {"shf.l.wrap.b32 d32, a32, b32, c32", 0x23, 0x30000000, 2, 36},
      {"shf.r.clamp.b32 d32, a32, b32, c32", 2, 1, 2, 36},
      {"bfe.s32 d32, a32, b32, c32", 0xFFFFFFFA, 0xA0, 4, 4},
      {"bfe.s32 d32, a32, b32, c32", 0, ones, 4, 0},
      {"bfe.u64 d64, a64, b32, c32", 8, top, 60, 9},
      {"bfi.b32 d32, a32, b32, c32, 8", 0xFFFF12FF, 0x312, ones, 8},
      {"bfi.b64 d64, a64, b64, 0, 64", 7, 7, ones},
      {"prmt.b32 d32, a32, b32, c32", 0xFF118844, 0x44332211, 0x88776655,
       0xF073},
      {"lop3.b32 d32, a32, b32, c32, 0x1A", 0x1A, 0xF0, 0xCC, 0xAA},
      {"bmsk.clamp.b32 d32, a32, b32", 0xFFFFFFF0, 4, 35},
      {"bmsk.wrap.b32 d32, a32, b32", 0x70, 36, 35},
      {"clz.b64 d32, a64", 64, 0},
      {"popc.b64 d32, a64", 63, ones - 1},
      {"brev.b64 d64, a64", top, 1},
      {"bfind.s32 d32, a32", 2, ones - 4},
      {"bfind.shiftamt.u32 d32, a32", 0xFFFFFFFF, 0},
      {"not.b64 d64, a64", top - 1, top},
      {"mov.b64 d64, {a16, b16, c16, a16}", 0x0001000300020001, 1, 2, 3},
      {"mov.b64 {_, _, _, d16}, a64", 0x8000, top},
  });
}

TEST(Instruction, Predicates) {
  auto test = [](const char *comparison) {
    std::vector<uint64_t> results = Simulator().evaluate(
        fmt::format("setp.{}.f32 %p1, a32, b32; selp.u32 d32, 1, 0, %p1",
                    comparison),
        {{0, one}, {0, minusZero}, {one, 0}, {nan32, 0}});
    return fmt::format("{}{}{}{}", results[0], results[1], results[2],
                       results[3]);
  };
  for (auto [comparison, expected] : {std::pair{"lt", "1000"},
                                      {"le", "1100"},
                                      {"eq", "0100"},
                                      {"ne", "1010"},
                                      {"ge", "0110"},
                                      {"gt", "0010"},
                                      {"ltu", "1001"},
                                      {"leu", "1101"},
                                      {"equ", "0101"},
                                      {"neu", "1011"},
                                      {"geu", "0111"},
                                      {"gtu", "0011"},
                                      {"num", "1110"},
                                      {"nan", "0001"}})
    EXPECT_EQ(test(comparison), expected) << comparison;
  expectResults({
      {"setp.lt.s16 %p1, a16, b16; selp.u32 d32, 1, 0, %p1", 1, 0x8000, 1},
      {"setp.hi.u64 %p1, a64, b64; selp.u32 d32, 1, 0, %p1", 1, top, 1},
      {"setp.eq.and.u32 %p1|%p2, a32, b32, !%p0; selp.u32 d32, 1, 0, %p2", 1, 1,
       2},
      {"mov.pred %p1, 1; not.pred %p1, %p1; mov.b32 d32, 3; @!%p1 mov.b32 d32, "
       "4",
       4},
      {"testp.subnormal.f32 %p1, a32; selp.u32 d32, 1, 0, %p1", 1, 1},
  });
}

TEST(Instruction, FloatRoundingAndModifiers) {
  constexpr uint64_t tiny = 0x30800000, three = 0x40400000;
  expectResults({
      {"add.rn.f32 d32, a32, b32", one, one, tiny},
      {"add.rp.f32 d32, a32, b32", one + 1, one, tiny},
      {"sub.rz.f32 d32, a32, b32", one - 1, one, tiny},
      {"sub.rm.f32 d32, a32, a32", minusZero, one},
      {"div.rz.f32 d32, a32, b32", 0x3EAAAAAA, one, three},
      {"rcp.rn.f32 d32, a32", 0x3EAAAAAB, three},
      {"sqrt.rp.f32 d32, a32", 0x3FB504F4, 0x40000000},
      {"fma.rn.f32 d32, a32, a32, c32", 0x28800000, one + 1, 0, 0xBF800002},
      {"fma.rp.f64 d64, a64, a64, c64", 0x3FF0000000000001, 1, 0,
       0x3FF0000000000000},
      {"mul.rn.f32 d32, a32, b32", 1, 1, one},
      {"mul.rn.ftz.f32 d32, a32, b32", minusZero, minusZero + 1, one},
      {"add.sat.f32 d32, a32, a32", one, one},
      {"add.sat.f32 d32, a32, a32", 0, nan32},
      {"max.f32 d32, a32, b32", one, nan32, one},
      {"min.f32 d32, a32, b32", one, one, nan32},
      {"max.NaN.f32 d32, a32, b32", nan32, one, 0xFFC00000},
      {"min.NaN.f32 d32, a32, b32", nan32, nan32, one},
      {"max.f32 d32, a32, b32", 0, minusZero, 0},
      {"min.f64 d64, a64, b64", top, 0, top},
      {"copysign.f32 d32, a32, b32", 0xBF800000, minusZero, one},
  });
}

TEST(Instruction, HalfArithmetic) {
  expectResults({
      // 1.5 * (1 + 2^-7) is a tie, which an addend far below f64's reach
      // breaks.
      {"fma.rn.bf16 d16, a16, b16, c16", 0x3FC2, 0x3FC0, 0x3F81, 0},
      {"fma.rn.bf16 d16, a16, b16, c16", 0x3FC1, 0x3FC0, 0x3F81, 0x8001},
      {"fma.rn.f16x2 d32, a32, b32, c32", 0x45004200, 0x40003C00, 0x40004000,
       0x3C003C00},
      {"fma.rn.bf16x2 d32, a32, b32, c32", 0x7FFF8000, 0x7F800000, 0x00008000,
       0x8000},
      {"add.f16 d16, a16, a16", 0x7C00, 0x7BFF},
      {"mul.f16 d16, a16, b16", 2, 3, 0x3800},
      {"mul.ftz.f16 d16, a16, b16", 0, 3, 0x3C00},
      {"sub.bf16x2 d32, a32, b32", 0x3F80BF80, 0x40000000, 0x3F803F80},
      {"neg.bf16x2 d32, a32", 0xBF800000, 0x3F808000},
      {"abs.f16 d16, a16", 1, 0x8001},
      {"max.NaN.bf16x2 d32, a32, b32", 0x7FFF4000, 0x7FC04000, 0x3F803F80},
      {"min.f16 d16, a16, b16", 0x3C00, 0x7E00, 0x3C00},
  });
}
