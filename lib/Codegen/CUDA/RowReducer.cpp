#include "RowReducer.h"

using namespace mlir;
using namespace fusion;

namespace {
/// A sum, a maximum or a minimum.
class PlainReducer : public RowReducer {
public:
  PlainReducer(Emitter &e, const KernelForm &form, const GpuSchedule &s,
               NodeId node)
      : accumulator(e, form,
                    *Reduction::match(form.nodes[node].value.getDefiningOp()),
                    form.nodes[node].operands[0], Variable::Column,
                    s.getLanes(Variable::Row)),
        node(node),
        scratch(s.findShared(SharedBuffer::Role::RowScratch, node)) {}

  void add(Evaluator &element) override { accumulator.add(element); }
  std::optional<NodeShare> getShare(Evaluator &, int round) override {
    if (round > 0)
      return std::nullopt;
    return NodeShare{node, accumulator.getShare(scratch)};
  }

  Accumulator accumulator;

private:
  NodeId node;
  const SharedBuffer *scratch;
};

/// A softmax's maximum together with its sum, which is kept against the largest
/// element so far.
class RunningSumReducer : public RowReducer {
public:
  RunningSumReducer(Emitter &e, const KernelForm &form, const GpuSchedule &s,
                    RunningSum nodes)
      : e(e), nodes(nodes), term(form.nodes[nodes.sum].operands[0]),
        maximum(e, form, s, nodes.maximum), sum(e, form, s, nodes.sum) {}

  void beginSpan() override { before = getLargestSoFar(); }
  void add(Evaluator &element) override { maximum.add(element); }
  void endSpan(const Evaluator &row, Revisit revisit) override {
    Value after = getLargestSoFar();
    rescale(row, before, after);
    revisit([&](Evaluator &element) {
      element.define(nodes.maximum, after);
      sum.add(element);
    });
  }
  std::optional<NodeShare> getShare(Evaluator &row, int round) override {
    if (round == 0)
      return maximum.getShare(row, round);
    if (round == 1)
      rescale(row, getLargestSoFar(), row.get(nodes.maximum));
    return sum.getShare(row, round - 1);
  }

private:
  /// It is kept finite, as the difference of two infinities would be NaN.
  Value getLargestSoFar() {
    Value lowest =
        e.constant(e.getF32FloatAttr(std::numeric_limits<float>::lowest()));
    return e.named(
        "largest_so_far",
        e.combine(ReduceKind::Max, maximum.accumulator.get(), lowest));
  }

  /// Takes the sum `from` one maximum `to` a later one. The factor is the term
  /// that the old maximum would add.
  void rescale(Evaluator row, Value from, Value to) {
    row.define(nodes.x, from);
    row.define(nodes.maximum, to);
    Value factor = row.get(term);
    sum.accumulator.set(e.make<arith::MulFOp>(sum.accumulator.get(), factor));
  }

  Emitter &e;
  RunningSum nodes;
  NodeId term;
  PlainReducer maximum, sum;
  Value before;
};
} // namespace

std::unique_ptr<RowReducer> RowReducer::create(Emitter &e,
                                               const KernelForm &form,
                                               const GpuSchedule &schedule,
                                               NodeId node) {
  if (schedule.runningSum && schedule.runningSum->maximum == node)
    return std::make_unique<RunningSumReducer>(e, form, schedule,
                                               *schedule.runningSum);
  return std::make_unique<PlainReducer>(e, form, schedule, node);
}
