// Proposes domains for a subgraph, and prices the kernels that they give.

#include "fusion/Analysis/GpuSchedule.h"
#include "fusion/Dialect/Provenance.h"
#include "llvm/ADT/SmallSet.h"

#include <bit>

using namespace mlir;
using namespace fusion;

static bool keepsAnAxis(const Reduction &reduction) {
  return std::ssize(reduction.axes) < rankOf(reduction.getOperand());
}

static Splitting getSplitting(const Reduction &reduction, GpuTarget target) {
  auto reduce = dyn_cast<ReduceOp>(reduction.op);
  if (!reduce)
    return Splitting::Always;
  int64_t elements = countOf(reduce.getX());
  int64_t results = countOf(reduce.getY());
  int64_t length = elements / results;
  // Rows of any usual length stay whole, so that a norm that is spelled in
  // primitives is batch-invariant too.
  bool reducesRows =
      reduction.getReducedAxes().back() && keepsAnAxis(reduction);
  if (reduce.getWhole() || (reducesRows && length <= 1 << 18))
    return Splitting::Never;
  int64_t blocks = reducesRows ? results : results / 64;
  bool isShort = elements <= 32768 || length <= 256;
  return isShort || blocks >= 2 * target.getSmCount() ? Splitting::Optional
                                                      : Splitting::Always;
}

//===----------------------------------------------------------------------===//
// Costs
//===----------------------------------------------------------------------===//

/// How many times more sectors than necessary neighbouring threads touch.
static double getWaste(const KernelForm &form, const IndexExpr &offset,
                       int64_t size) {
  int64_t extent = form.getExtent(form.laneAxis);
  int64_t samples = std::min(warpSize, form.rows * form.columns);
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
  return level == Level::Row ? form.rows : form.rows * form.columns;
}

static int getRepeats(const GpuKernel &kernel, const Node &node) {
  bool repeats = node.level == Level::Element && !kernel.schedule.isResident();
  return repeats ? std::popcount(node.neededIn) : 1;
}

static double getTraffic(const GpuKernel &kernel) {
  const KernelForm &form = kernel.form;
  const GpuSchedule &schedule = kernel.schedule;
  double traffic = 0;
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    if (node.kind != Node::Kind::Load)
      continue;
    // A broadcast operand is read from memory once, and then from the caches.
    int64_t size = getByteSize(node.getElementType());
    double bytes = size * std::min<double>(countOf(node.value),
                                           getEvaluations(form, node.level));
    if (node.isStreamed && !schedule.findStaged(/*isStore=*/false, id))
      bytes *= getWaste(form, node.index, size) * getRepeats(kernel, node);
    traffic += bytes;
  }
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    int64_t size = getByteSize(elementTypeOf(store.result));
    double bytes = size * getEvaluations(form, store.level);
    if (store.level == Level::Element &&
        !schedule.findStaged(/*isStore=*/true, id))
      bytes *= getWaste(form, store.offset, size);
    traffic += bytes;
  }
  for (const Partial &partial : form.partials) {
    int64_t count = schedule.getPartialCount(partial);
    double bytes = getByteSize(form.nodes[partial.node].getElementType()) *
                   (partial.keepsColumns ? form.columns : 1);
    traffic += count == 1 ? bytes : (2 * count + 1) * bytes;
  }
  return traffic;
}

static double getWork(const GpuKernel &kernel) {
  const KernelForm &form = kernel.form;
  // What is the same for all of a vector's lanes is computed once.
  SmallVector<bool> isUniform;
  double work = 0;
  for (const Node &node : form.nodes) {
    isUniform.push_back(
        node.index.getStride(form.laneAxis) == 0 && node.guards.empty() &&
        llvm::all_of(node.operands, [&](NodeId id) { return isUniform[id]; }));
    if (node.kind != Node::Kind::Elementwise && node.kind != Node::Kind::Random)
      continue;
    work += getInstructionCost(node.value.getDefiningOp()) *
            getEvaluations(form, node.level) * getRepeats(kernel, node) /
            (isUniform.back() ? kernel.schedule.lanes : 1);
  }
  return work;
}

//===----------------------------------------------------------------------===//
// Domains
//===----------------------------------------------------------------------===//

/// In a form whose rows are single elements, the row lengths that would make
/// a wasteful access contiguous along rows: the `n` of `row / n`, with
/// stride 1.
static SetVector<int64_t> suggestRowLengths(const KernelForm &form) {
  SetVector<int64_t> lengths;
  auto inspect = [&](const IndexExpr &offset, Value tensor) {
    if (getWaste(form, offset, getByteSize(elementTypeOf(tensor))) == 1)
      return;
    using Kind = IndexExpr::Atom::Kind;
    for (const auto &[coefficient, term] : offset.getTerms()) {
      const IndexExpr::Atom *atom = term.get();
      if (atom->kind == Kind::Remainder)
        atom = atom->dividend.getTerms().back().atom.get();
      if (coefficient == 1 && atom->kind == Kind::Quotient &&
          form.rows % atom->divisor == 0 && lengths.size() < 3)
        lengths.insert(atom->divisor);
    }
  };
  for (const Node &node : form.nodes)
    if (node.isStreamed)
      inspect(node.index, node.value);
  for (const Store &store : form.stores)
    inspect(store.offset, store.result);
  return lengths;
}

/// The domains that `graph`'s reductions dictate. Reductions to a scalar that
/// nothing in the kernel waits for dictate none.
static Result<SmallVector<Domain, 2>> proposeDomains(const Subgraph &graph,
                                                     GpuTarget target) {
  SmallVector<Domain, 2> domains;
  for (Operation *op : graph.ops) {
    std::optional<Reduction> reduction = Reduction::match(op);
    if (!reduction)
      continue;
    Splitting splitting = getSplitting(*reduction, target);
    bool isAwaited = llvm::any_of(op->getUsers(), [&](Operation *user) {
      return graph.ops.contains(user);
    });
    if (isAwaited && splitting == Splitting::Always)
      return makeError("{} reduces across blocks, so no block has its result",
                       describeSourceOp(op));
    if (isAwaited || splitting == Splitting::Never)
      return SmallVector<Domain, 2>{Domain::alongRows(*reduction)};
    if (!domains.empty() || !keepsAnAxis(*reduction))
      continue;
    if (splitting == Splitting::Optional)
      domains.push_back(Domain::alongRows(*reduction));
    domains.push_back(Domain::acrossRows(*reduction));
  }
  return domains;
}

Result<GpuKernel>
GpuKernel::choose(const Subgraph &graph, GpuTarget target,
                  function_ref<bool(const GpuKernel &)> accept) {
  Result<SmallVector<Domain, 2>> domains = proposeDomains(graph, target);
  FUSION_TRY(domains);
  if (domains->empty())
    for (Value anchor : findAnchors(graph))
      domains->push_back(Domain::withRowLength(anchor, 1));

  std::optional<GpuKernel> best;
  Error refusal{"it was fused for another target"};
  for (size_t next = 0; next < domains->size(); ++next) {
    Domain domain = (*domains)[next];
    Result<KernelForm> form =
        KernelForm::build(graph, domain, [&](const Reduction &reduction) {
          return getSplitting(reduction, target);
        });
    Result<GpuSchedule> schedule =
        form ? GpuSchedule::choose(*form, target) : form.error();
    if (!schedule) {
      refusal = schedule.error();
      continue;
    }
    if (domain.rowLength == 1)
      for (int64_t length : suggestRowLengths(*form))
        domains->push_back(Domain::withRowLength(domain.anchor, length));

    GpuKernel kernel{std::move(*form), std::move(*schedule)};
    kernel.traffic = getTraffic(kernel);
    kernel.work = getWork(kernel);
    if ((!accept || accept(kernel)) &&
        (!best || kernel.traffic < best->traffic))
      best = std::move(kernel);
  }
  if (!best)
    return refusal;
  return std::move(*best);
}

Result<GpuKernel> GpuKernel::forPart(Region &part, GpuTarget target) {
  return choose(
      Subgraph::fromRegion(part), target, [](const GpuKernel &kernel) {
        return llvm::all_of(kernel.form.partials, [&](const Partial &partial) {
          auto op = dyn_cast<PartialReduceOp>(partial.reduction.op);
          return kernel.schedule.getPartialCount(partial) ==
                 (op ? shapeOf(op).front() : 1);
        });
      });
}

bool GpuKernel::needsWideIndices() const {
  const GpuSchedule &s = schedule;
  double covered = double(s.tiles * s.getTileRows()) * s.columnBlocks *
                   s.getTileColumns() * s.lanes;
  double overhang = covered / (form.rows * form.columns);
  return form.getLargestIndex() * overhang >
         std::numeric_limits<int32_t>::max();
}

std::string GpuKernel::describe() const {
  const GpuSchedule &s = schedule;
  bool sumsColumns = llvm::any_of(form.partials, [](const Partial &partial) {
    return partial.keepsColumns;
  });
  std::string text;
  if (!form.hasRowReductions())
    text = sumsColumns ? "column" : "pointwise";
  else if (sumsColumns)
    text = "row-and-column";
  else
    text = s.isResident() ? "row-resident" : "row-streaming";
  if (form.laneAxis == Variable::Row && form.columns > 1)
    text += ", strided";
  if (!s.staged.empty())
    text += fmt::format(", transposing {} x {} tiles", s.getTileRows(),
                        s.getTileColumns() * s.lanes);
  auto count = [](int64_t n, const char *noun) {
    return fmt::format("{} {}{}", n, noun, n == 1 ? "" : "s");
  };
  bool isFlat = form.columns == 1 && !form.hasRowReductions();
  text += ": " + (isFlat ? count(form.rows, "element")
                         : count(form.rows, "row") + " x " +
                               count(form.columns, "column"));
  text +=
      fmt::format(", {}, {} of {} x {} threads", count(s.lanes, "lane"),
                  count(s.getBlocks(), "block"), s.rowThreads, s.columnThreads);
  if (s.rowBlocks < s.tiles)
    text += ", persistent";
  return text;
}
