#include "Rewrite.h"
#include "SupportedOps.h"
#include "fusion/Dialect/AttentionBuilder.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Schedule/AttentionTiling.h"
#include "fusion/Transforms/Passes.h"

namespace fusion {
#define GEN_PASS_DEF_LEGALIZEATTENTIONPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

namespace {
/// Spells the sums as `attend`, which leaves out what a query does not see.
class FusedBuilder : public AttentionBuilder {
public:
  FusedBuilder(AttentionOpInterface op, ExprBuilder &b, bool isInvariant,
               int64_t split)
      : AttentionBuilder(op, b, isInvariant), split(split) {}

private:
  Expr multiply(Value rows, Value keys) override {
    return b.make<ScoresOp>(getTensorType(getScoreSizes(), getSumType()), rows,
                            keys);
  }
  Average average(Expr scores, double scale,
                  std::optional<Expr> factors) override;
  Expr exponentiate(Expr logs) override { return fastExp(logs); }
  Expr sumOverKeys(Expr weights, Value keys) override {
    return attend(AttendKind::OverKeys, weights, keys);
  }
  Expr sumOverQueries(Expr weights, Value rows) override {
    return attend(AttendKind::OverQueries, weights, rows);
  }

  Expr attend(AttendKind kind, Expr weights, Value values, Value factors = {},
              double scale = 1);

  int64_t split;
};
} // namespace

Expr FusedBuilder::attend(AttendKind kind, Expr weights, Value values,
                          Value factors, double scale) {
  Sizes sizes =
      getKeptSizes(kind == AttendKind::OverQueries ? op.getK() : op.getQ(), -1);
  if (values)
    sizes.push_back(sizeOf(values, -1));
  if (split)
    sizes.insert(sizes.begin(), sizeOf(weights, -1).ceilDiv(split));
  std::optional<int64_t> window = op.getWindow();
  return b.make<AttendOp>(
      getTensorType(sizes, getSumType()), kind, Value(weights), values, factors,
      op.getLengths(), op.getCausal(),
      window ? b.getI64IntegerAttr(*window) : IntegerAttr(), scale, split);
}

AttentionBuilder::Average FusedBuilder::average(Expr scores, double scale,
                                                std::optional<Expr> factors) {
  Expr y = attend(AttendKind::Softmax, scores, op.getV(),
                  factors ? *factors : Value(), scale);
  Expr lse = attend(AttendKind::LogSum, scores, {}, {}, scale);
  if (!split)
    return {y, lse};
  // Each element weighs the parts for itself, so that this is one kernel.
  Softmax parts = takeSoftmax(lse.spread(y, -1), 0);
  Expr sum =
      unroundedProduct(parts.weights, y).reduce(ReduceKind::Sum, 0, true);
  return {sum * parts.inverse, takeSoftmax(lse, 0).lse};
}

/// The gradient of a bias is as large as the scores, so nothing is gained by
/// not storing those.
static bool fitsKernels(AttentionOpInterface op, const Target &target) {
  auto backward = dyn_cast<AttentionBackwardOp>(op.getOperation());
  if (backward && backward.getDbias() && !backward.getDbias().use_empty())
    return false;
  return llvm::all_of(
      ValueRange{op.getQ(), op.getK(), op.getV()}, [&](Value x) {
        return countOf(x).getMin() > 0 && AttentionTiling::takes(x, target);
      });
}

/// How many keys make a part, or 0 if the queries alone fill the device.
static int64_t chooseSplit(AttentionOp op, const Target &target) {
  constexpr int64_t fewRows = 32, cpuBlocks = 16;
  const auto *gpu = std::get_if<GpuTarget>(&target);
  int64_t keys = gpu ? 256 : 1024;
  Size batch = countAlong(op.getK(), {0, 1});
  bool isIdle = batch.getEstimate() < (gpu ? 2 * gpu->getSmCount() : cpuBlocks);
  return isIdle && isAlwaysAtMost(countOf(op.getLse()), batch * fewRows) &&
                 sizeOf(op.getK(), -2).getMax() > 2 * keys
             ? keys
             : 0;
}

namespace {
struct LegalizeAttentionPass
    : fusion::impl::LegalizeAttentionPassBase<LegalizeAttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<Target> target = resolveTarget(function, arch, smCount);
    if (failed(target) || failed(verifySpecialized(function)))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    for (auto op :
         llvm::make_early_inc_range(function.getOps<AttentionOpInterface>())) {
      if (!fitsKernels(op, *target))
        continue;
      auto forward = dyn_cast<AttentionOp>(op.getOperation());
      ExprBuilder b(op);
      FusedBuilder builder(
          op, b, batchInvariant,
          forward && !batchInvariant ? chooseSplit(forward, *target) : 0);
      replaceKeepingNames(rewriter, op, builder.build());
    }
  }
};
} // namespace
