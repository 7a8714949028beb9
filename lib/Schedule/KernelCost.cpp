#include "KernelCost.h"
#include "llvm/ADT/SmallSet.h"

#include <cmath>

#include <bit>

using namespace mlir;
using namespace fusion;

double fusion::getWaste(const KernelForm &form, const IndexExpr &offset,
                        int64_t size) {
  int64_t extent = form.getExtent(form.laneAxis).getEstimate();
  int64_t samples = std::min(warpSize, form.getCount().getEstimate());
  llvm::SmallSet<int64_t, warpSize> sectors;
  for (int64_t sample : llvm::seq(samples)) {
    int64_t inner = sample % extent, outer = sample / extent;
    int64_t element = form.laneAxis == Variable::Row
                          ? offset.evaluate(inner, outer)
                          : offset.evaluate(outer, inner);
    sectors.insert(llvm::divideFloorSigned(element * size, sectorBytes));
  }
  // One more sector is only a misaligned start.
  size_t fewest = llvm::divideCeil(samples * size, sectorBytes);
  return sectors.size() <= fewest + 1 ? 1 : double(sectors.size()) / fewest;
}

static double getEvaluations(const KernelForm &form, Level level) {
  if (level == Level::Kernel)
    return 1;
  return (level == Level::Row ? form.rows : form.getCount()).getEstimate();
}

/// The passes that read `load` from memory.
static int64_t countReads(const ScheduledKernel &kernel, NodeId load) {
  return std::visit(
      [&](const auto &s) -> int64_t {
        if (!s.rereadsRows())
          return 1;
        return llvm::count_if(s.getPasses(kernel.form),
                              [&](const RowPass &pass) {
                                return llvm::is_contained(pass.loads, load);
                              });
      },
      kernel.schedule);
}

static double getBytes(const ScheduledKernel &kernel) {
  const KernelForm &form = kernel.form;
  double total = 0;
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    if (node.kind != Node::Kind::Load)
      continue;
    // A broadcast operand is read from memory once, and then from the caches.
    int64_t size = getByteSize(node.getElementType());
    double bytes = size * std::min<double>(countOf(node.value).getEstimate(),
                                           getEvaluations(form, node.level));
    if (node.isPerElement && !kernel.isStaged(/*isStore=*/false, id))
      bytes *= getWaste(form, node.index, size) * countReads(kernel, id);
    total += bytes;
  }
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    int64_t size = getByteSize(elementTypeOf(store.result));
    double bytes = size * getEvaluations(form, store.level) /
                   (store.segment.rows * store.segment.columns);
    if (store.level == Level::Element && !kernel.isStaged(/*isStore=*/true, id))
      bytes *= getWaste(form, store.offset, size);
    total += bytes;
  }
  return total;
}

static Size getTouchedBytes(const KernelForm &form, const Size &batch,
                            Value input) {
  int64_t size = getByteSize(elementTypeOf(input));
  Size total;
  std::optional<Size> first, last;
  for (const Node &node : form.nodes) {
    if (node.kind != Node::Kind::Load || node.value != input)
      continue;
    Size loads = batch;
    for (Variable axis : {Variable::Row, Variable::Column})
      loads *= node.index.dependsOn(axis) ? form.getExtent(axis) : 1;
    int64_t each = node.isPerElement
                       ? std::ceil(size * getWaste(form, node.index, size))
                       : sectorBytes;
    Size span = node.index.getMax() - node.index.getMin() + 1;
    total += Size::min(loads * each, span * size);
    first = Size::min(first.value_or(node.index.getMin()), node.index.getMin());
    last = Size::max(last.value_or(0), node.index.getMax());
  }
  // The spans of loads that interleave overlap.
  return first ? Size::min(total, (*last - *first + 1) * size) : 0;
}

Size ScheduledKernel::getTouchedBytes(Value input) const {
  Size total = ::getTouchedBytes(form, 1, input);
  for (const auto &[other, batch] : getOtherForms())
    total += ::getTouchedBytes(*other, batch, input);
  return total;
}

static void priceArithmetic(ScheduledKernel &kernel) {
  const KernelForm &form = kernel.form;
  auto [lanes, isResident] = std::visit(
      [](const auto &s) { return std::pair(s.lanes, s.isResident()); },
      kernel.schedule);
  // A GPU's threads have no vector instructions, and a CPU's vector is two
  // registers.
  const auto *gpu = std::get_if<GpuSchedule>(&kernel.schedule);
  int64_t copies = gpu ? gpu->lanes * gpu->chunks : 2;
  // What is the same for all of a vector's lanes is computed once.
  SmallVector<bool> isUniform;
  for (const Node &node : form.nodes) {
    isUniform.push_back(
        node.index.getStride(form.laneAxis) == 0 && node.guards.empty() &&
        llvm::all_of(node.operands, [&](NodeId id) { return isUniform[id]; }));
    if (node.kind == Node::Kind::SegmentReduction)
      isUniform.back() = node.segment.columns >= lanes;
    if (node.kind != Node::Kind::Elementwise && node.kind != Node::Kind::Random)
      continue;
    int64_t instructions = getInstructionCost(node.value.getDefiningOp());
    if (node.level == Level::Element && !isResident)
      instructions *= std::popcount(node.neededIn);
    kernel.cost.instructions +=
        instructions * getEvaluations(form, node.level) /
        (isUniform.back() ? lanes : 1) / node.segment.rows;
    kernel.codeSize +=
        instructions * (isUniform.back() && (node.level != Level::Element ||
                                             node.segment != Segment())
                            ? 1
                            : copies);
  }
}

void fusion::price(ScheduledKernel &kernel) {
  const KernelForm &form = kernel.form;
  kernel.cost.bytes += getBytes(kernel);
  kernel.cost.blocks = kernel.getBlocks().getEstimate();
  priceArithmetic(kernel);
  for (const Partial &partial : form.partials) {
    Size blocks = kernel.getPartialCount(partial);
    int64_t count = blocks.getEstimate();
    double bytes = getByteSize(form.nodes[partial.node].getElementType()) *
                   (partial.keepsColumns ? form.columns.getEstimate() : 1);
    kernel.cost.bytes += count * bytes;
    if (blocks != 1)
      kernel.finishing.bytes += (count + 1) * bytes;
  }
}

/// How many terms in a row read the same element, as of a block's scale.
static double countRepeats(const IndexExpr &index) {
  constexpr int64_t terms = 256;
  int64_t advance = index.evaluate(0, terms) - index.evaluate(0, 0);
  return advance > 0 && advance < terms &&
                 index.getStride(Variable::Column) == 0
             ? double(terms) / advance
             : 1;
}

/// An operand is read from memory once, and then from the caches. It is
/// computed anew for each of `uses`.
static void priceOperand(ScheduledKernel &kernel, const KernelForm &operand,
                         double batch, double uses, bool isCopied) {
  constexpr int64_t lanes = 8;
  double instructions = isCopied ? 0.25 : 1;
  SmallVector<bool> isUniform;
  for (const Node &node : operand.nodes) {
    LanePattern pattern = operand.getLanePattern(node.index, lanes);
    isUniform.push_back(pattern.kind == LanePattern::Kind::Uniform &&
                        (node.kind == Node::Kind::RowReduction ||
                         llvm::all_of(node.operands, [&](NodeId id) {
                           return isUniform[id];
                         })));
    double each = 0;
    if (node.kind == Node::Kind::Load) {
      int64_t size = getByteSize(node.getElementType());
      double waste = getWaste(operand, node.index, size);
      kernel.cost.bytes +=
          size * (node.isPerElement ? waste : 1) *
          std::min<double>(countOf(node.value).getEstimate(),
                           batch * getEvaluations(operand, node.level) /
                               countRepeats(node.index));
      each = isCopied ? 0 : 0.5 * size * waste;
    } else if (node.kind == Node::Kind::Elementwise ||
               node.kind == Node::Kind::Random) {
      each = getInstructionCost(node.value.getDefiningOp());
      kernel.codeSize += 4 * lanes * std::llround(each);
    }
    instructions +=
        each * std::popcount(node.neededIn) / (isUniform.back() ? lanes : 1);
  }
  kernel.cost.instructions +=
      instructions * batch * uses * operand.getCount().getEstimate();
}

/// The threads that multiply also make the operands, so their times add up.
void fusion::priceProducts(ScheduledKernel &kernel, const Speed &speed) {
  const Tiling &s = *kernel.getTiling();
  const auto *gpu = std::get_if<GpuTiling>(&kernel.schedule);
  const auto *cpu = std::get_if<CpuTiling>(&kernel.schedule);
  double batch = s.contraction.batch.getEstimate();
  priceOperand(kernel, s.contraction.a, batch,
               s.columnBlocks.ceilDiv(cpu ? cpu->span : 1).getEstimate(),
               gpu && gpu->aTile.isCopied);
  priceOperand(kernel, s.contraction.b, batch, s.rowBlocks.getEstimate(),
               gpu && gpu->bTile.isCopied);
  kernel.cost.instructions += gpu ? gpu->countMultiplyingInstructions(speed)
                                  : cpu->countMultiplyingInstructions();
}

void fusion::priceAttention(ScheduledKernel &kernel, const Speed &speed) {
  const AttentionTiling &s = *kernel.getAttention();
  const Attention &attention = s.attention;
  for (const Attention::Sum &sum : llvm::reverse(attention.sums)) {
    kernel.form = sum.epilogue;
    price(kernel);
  }

  const auto *gpu = std::get_if<GpuAttentionTiling>(&kernel.schedule);
  double batch = attention.batch.getEstimate(), share = s.getVisibleShare();
  for (auto [index, operand] : llvm::enumerate(attention.operands)) {
    Size tiles =
        attention.weights.getExtent(s.ownAxis).ceilDiv(s.getLines(s.ownAxis));
    priceOperand(kernel, operand.form, batch,
                 operand.axis == s.ownAxis
                     ? 1
                     : std::max(share * tiles.getEstimate(), 1.0),
                 gpu && gpu->tiles[index].isCopied);
  }
  priceOperand(kernel, attention.weights, batch, share, /*isCopied=*/false);

  int64_t size = getByteSize(attention.getTermType());
  double rate = size == 8   ? speed.f64Flops
                : size == 4 ? speed.f32Flops
                            : speed.narrowFlops;
  kernel.cost.instructions += 2 * batch * share * s.countTerms() *
                              attention.weights.getCount().getEstimate() *
                              speed.instructions / rate;
}

double fusion::getEffectiveBytes(const ScheduledKernel &kernel) {
  double bytes = kernel.cost.bytes + kernel.finishing.bytes;
  const auto *cpu = std::get_if<CpuSchedule>(&kernel.schedule);
  if (!cpu)
    return bytes;
  return bytes + getEvaluations(kernel.form, Level::Element) *
                     (8 * cpu->scatteredAccesses + 16.0 / cpu->lanes);
}
