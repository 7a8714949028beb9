// The instructions that multiply several terms in each lane. LLVM finds them
// only in some of the shapes that its own passes leave, so they are named here.

#include "Expansions.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

static Value call(Emitter &e, StringRef intrinsic, Type type,
                  ValueRange operands) {
  return e
      .make<LLVM::CallIntrinsicOp>(type, e.getStringAttr(intrinsic), operands)
      .getResult(0);
}

static Value split(Emitter &e, Value words, Type term) {
  int64_t count =
      Lanes(e, words).getCount() * 32 / term.getIntOrFloatBitWidth();
  return e.make<vector::BitCastOp>(VectorType::get(count, term), words);
}

/// With VNNI, LLVM joins an addition to this.
static Lanes multiplyShorts(Emitter &e, Value a, Value b) {
  int64_t words = Lanes(e, a).getCount() / 2;
  return {e, call(e,
                  words == 8 ? "llvm.x86.avx2.pmadd.wd"
                             : "llvm.x86.avx512.pmaddw.d.512",
                  VectorType::get(words, e.getI32Type()), {a, b})};
}

static Value multiplyBytes(Emitter &e, MultiplyWordsOp op,
                           const CpuTarget &target) {
  Lanes sum(e, op.getC());
  Value a = split(e, op.getA(), e.getI8Type());
  Value b = split(e, op.getB(), e.getI8Type());
  if (target.hasByteQuads)
    return call(e,
                fmt::format("llvm.x86.avx512.vpdpbusd.{}", 32 * sum.getCount()),
                op.getType(), {sum, b, a});
  Lanes pairs(e, call(e,
                      sum.getCount() == 8 ? "llvm.x86.avx2.pmadd.ub.sw"
                                          : "llvm.x86.avx512.pmaddubs.w.512",
                      VectorType::get(2 * sum.getCount(), e.getI16Type()),
                      {b, a}));
  return sum + multiplyShorts(e, pairs, pairs.like(1));
}

Value cpu::expandWords(Emitter &e, MultiplyWordsOp op,
                       const CpuTarget &target) {
  if (op.getBytes())
    return multiplyBytes(e, op, target);
  Lanes a(e, op.getA()), b(e, op.getB()), sum(e, op.getC());
  int64_t bytes = 4 * a.getCount();
  if (sum.getElementType().isF32()) {
    Value left = split(e, a, e.getBF16Type());
    return call(e, fmt::format("llvm.x86.avx512bf16.dpbf16ps.{}", 8 * bytes),
                op.getType(), {sum, left, split(e, b, e.getBF16Type())});
  }
  if (bytes == target.vectorBytes && bytes >= 32) {
    Value left = split(e, a, e.getI16Type());
    return sum + multiplyShorts(e, left, split(e, b, e.getI16Type()));
  }
  for (int shift : {16, 0}) {
    Lanes left = (a << shift).apply<arith::ShRSIOp>(16);
    sum = sum + left * (b << shift).apply<arith::ShRSIOp>(16);
  }
  return sum;
}
