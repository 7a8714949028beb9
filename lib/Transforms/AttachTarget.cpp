#include "fusion/Dialect/Attributes.h"
#include "fusion/Transforms/Passes.h"

namespace fusion {
#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

namespace {
struct AttachTargetPass : fusion::impl::AttachTargetPassBase<AttachTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = resolveTarget(getOperation(), arch, smCount);
    if (failed(target))
      return signalPassFailure();
    attachTarget(getOperation(), *target);
  }
};
} // namespace
