#include "fusion/Analysis/RunningSum.h"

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

/// The stores and reductions that take elements in `pass`.
static int64_t countSinks(const KernelForm &form, int pass) {
  auto isStoredIn = [&](const Store &store) {
    return store.level == Level::Element && form.nodes[store.node].pass == pass;
  };
  auto isSummedIn = [&](const Partial &partial) {
    return form.nodes[partial.node].pass == pass;
  };
  auto isReducedIn = [&](const Node &node) {
    return node.kind == Node::Kind::RowReduction && node.pass == pass + 1;
  };
  return llvm::count_if(form.stores, isStoredIn) +
         llvm::count_if(form.partials, isSummedIn) +
         llvm::count_if(form.nodes, isReducedIn);
}

std::optional<RunningSum> RunningSum::find(const KernelForm &form) {
  for (NodeId id : llvm::seq<NodeId>(form.nodes.size()))
    if (std::optional<RunningSum> found = match(form, id);
        found && countSinks(form, form.nodes[found->maximum].pass) == 1)
      return found;
  return std::nullopt;
}
