#include "StridedCopier.h"

#include <bit>

using namespace fusion;
using namespace fusion::cuda;

/// Each thread moves words of `width` bytes. A word's number gives its dense
/// address, and its digits along the axes give the strided one. The text is PTX
/// because the driver compiles that for any GPU, without NVRTC.
static constexpr const char *kernelPtx = R"(
.version 8.0
.target sm_75
.address_size 64

.visible .entry copy_strided(.param .u64 dense, .param .u64 strided,
                             .param .u64 toDense, .param .u64 width,
                             .param .u64 words{parameters}) {{
  .reg .pred %p, %toDense;
  .reg .b32 %block, %blocks, %thread, %threads, %x, %y, %z, %w;
  .reg .b64 %word, %words, %step, %width, %dense, %strided, %from, %to;
  .reg .b64 %rest, %next, %digit, %size, %stride, %flag;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  cvt.u64.u32 %word, %thread;
  mul.wide.u32 %step, %blocks, %threads;
  ld.param.u64 %words, [words];
  ld.param.u64 %width, [width];
  ld.param.u64 %flag, [toDense];
  setp.ne.u64 %toDense, %flag, 0;
loop:
  setp.ge.u64 %p, %word, %words;
  @%p bra done;
  ld.param.u64 %dense, [dense];
  ld.param.u64 %strided, [strided];
  mad.lo.u64 %dense, %word, %width, %dense;
  mov.u64 %rest, %word;{axes}
located:
  selp.b64 %from, %strided, %dense, %toDense;
  selp.b64 %to, %dense, %strided, %toDense;
  cvta.to.global.u64 %from, %from;
  cvta.to.global.u64 %to, %to;{moves}
  add.u64 %word, %word, %step;
  bra loop;
done:
  ret;
}}
)";

static constexpr const char *axisPtx = R"(
  setp.eq.u64 %p, %rest, 0;
  @%p bra located;
  ld.param.u64 %size, [size{0}];
  ld.param.u64 %stride, [stride{0}];
  div.u64 %next, %rest, %size;
  mul.lo.u64 %digit, %next, %size;
  sub.u64 %digit, %rest, %digit;
  mad.lo.u64 %strided, %digit, %stride, %strided;
  mov.u64 %rest, %next;)";

static constexpr const char *movePtx = R"(
  setp.eq.u64 %p, %width, {0};
  @%p ld.global.{1} {2}, [%from];
  @%p st.global.{1} [%to], {2};)";

static std::string buildPtx() {
  std::string parameters, axes, moves;
  for (size_t axis = 0; axis < StridedView::maxAxes; ++axis) {
    parameters +=
        fmt::format(",\n  .param .u64 size{0}, .param .u64 stride{0}", axis);
    axes += fmt::format(axisPtx, axis);
  }
  for (auto [width, type, registers] :
       {std::tuple(1, "u8", "%x"), std::tuple(2, "u16", "%x"),
        std::tuple(4, "u32", "%x"), std::tuple(8, "v2.u32", "{%x, %y}"),
        std::tuple(16, "v4.u32", "{%x, %y, %z, %w}")})
    moves += fmt::format(movePtx, width, type, registers);
  return fmt::format(fmt::runtime(kernelPtx),
                     fmt::arg("parameters", parameters), fmt::arg("axes", axes),
                     fmt::arg("moves", moves));
}

Result<StridedCopier>
StridedCopier::load(std::shared_ptr<const Context> context, int smCount) {
  StridedCopier copier;
  copier.context = std::move(context);
  copier.smCount = smCount;
  FUSION_TRY(copier.context->enter([&](const Driver &driver) -> Status {
    CUmodule module = nullptr;
    FUSION_TRY(driver.cuModuleLoadData(&module, buildPtx().c_str()));
    copier.module = std::make_shared<Owned<CUmodule, &Driver::cuModuleUnload>>(
        copier.context, module);
    return driver.cuModuleGetFunction(&copier.kernel, module, "copy_strided");
  }));
  return copier;
}

Status StridedCopier::enqueue(const StridedView &view, CopyDirection direction,
                              CUdeviceptr dense, CUstream stream) const {
  constexpr uint64_t maxWidth = 16, threads = 256, blocksPerSm = 32;
  constexpr size_t leadingParameters = 5;
  std::span<const StridedView::Axis> axes = view.getAxes();
  if (axes[0].size == 0)
    return {};

  // The widest word that is aligned wherever it lies.
  uint64_t bits = maxWidth | dense | view.getAddress() | axes[0].size;
  for (const StridedView::Axis &axis : axes.subspan(1))
    bits |= axis.stride;
  uint64_t width = uint64_t{1} << std::countr_zero(bits);

  std::array<uint64_t, leadingParameters + 2 * StridedView::maxAxes> values = {
      dense, view.getAddress(), direction == CopyDirection::ToDense, width, 1};
  uint64_t &words = values[leadingParameters - 1];
  uint64_t *next = &values[leadingParameters];
  auto addAxis = [&](uint64_t size, uint64_t stride) {
    words *= size;
    *next++ = size;
    *next++ = stride;
  };
  if (std::cmp_not_equal(axes[0].size, width))
    addAxis(axes[0].size / width, width);
  for (auto [size, stride] : axes.subspan(1))
    addAxis(size, stride);

  std::array<void *, values.size()> parameters;
  for (size_t index = 0; index < values.size(); ++index)
    parameters[index] = &values[index];
  uint64_t blocks =
      std::min((words + threads - 1) / threads, blocksPerSm * smCount);
  return context->enter([&](const Driver &driver) {
    return driver.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1,
                                 /*sharedMemBytes=*/0, stream,
                                 parameters.data(), /*extra=*/nullptr);
  });
}
