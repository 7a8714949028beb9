#include "fusion/Form/RunningSum.h"

using namespace mlir;
using namespace fusion;

template <typename OpT>
static OpT getOp(const Node &node) {
  return node.kind == Node::Kind::Elementwise ? node.value.getDefiningOp<OpT>()
                                              : nullptr;
}

static bool reduces(const Node &node, ReduceKind kind) {
  return node.kind == Node::Kind::RowReduction &&
         Reduction::match(node.value.getDefiningOp())->kind == kind;
}

/// Only a composite has an approximate exponential, so this moves no rounding
/// that a user has written.
static std::optional<RunningSum> match(const KernelForm &form, NodeId sum) {
  auto getOperand = [&](const Node &node, size_t index) -> const Node & {
    return form.nodes[node.operands[index]];
  };
  if (!reduces(form.nodes[sum], ReduceKind::Sum))
    return std::nullopt;
  const Node &power = getOperand(form.nodes[sum], 0);
  auto approx = getOp<ApproxOp>(power);
  if (!approx || approx.getKind() != ApproxKind::Exp2 ||
      !getOp<arith::MulFOp>(getOperand(power, 0)))
    return std::nullopt;
  const Node &shifted = getOperand(getOperand(power, 0), 0);
  auto factor =
      dyn_cast_or_null<FloatAttr>(getOperand(getOperand(power, 0), 1).constant);
  if (!getOp<arith::SubFOp>(shifted) || !factor ||
      !(factor.getValueAsDouble() > 0))
    return std::nullopt;
  const Node &maximum = getOperand(shifted, 1);
  if (!reduces(maximum, ReduceKind::Max) ||
      maximum.operands[0] != shifted.operands[0])
    return std::nullopt;
  return RunningSum{shifted.operands[0], shifted.operands[1], sum};
}

std::optional<RunningSum> RunningSum::find(const KernelForm &form) {
  for (const RowPass &pass : form.passes)
    if (pass.reductions.size() == 1 && pass.stores.empty() &&
        pass.partials.empty())
      if (std::optional<RunningSum> found = match(form, pass.reductions[0]))
        return found;
  return std::nullopt;
}

std::vector<RowPass> RunningSum::fold(const KernelForm &form) const {
  std::vector<RowPass> passes = form.passes;
  auto own = passes.begin() + form.nodes[maximum].pass;
  RowWork &after = std::prev(own)->after;
  llvm::append_range(after.values, own->after.values);
  llvm::append_range(after.stores, own->after.stores);
  passes.erase(own);
  return passes;
}
