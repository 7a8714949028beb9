// Proposes domains for a subgraph, and prices the kernels that they give.

#include "fusion/Analysis/ScheduledKernel.h"
#include "fusion/Dialect/Provenance.h"
#include "llvm/ADT/SmallSet.h"

#include <bit>

using namespace mlir;
using namespace fusion;

static bool keepsAnAxis(const Reduction &reduction) {
  return std::ssize(reduction.axes) < rankOf(reduction.getOperand());
}

static Splitting getSplitting(const Reduction &reduction,
                              const Target &target) {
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
  // A CPU reads memory in order even where that takes partial results.
  const auto *gpu = std::get_if<GpuTarget>(&target);
  bool fillsDevice =
      gpu ? blocks >= 2 * gpu->getSmCount() : reducesRows && blocks >= 16;
  bool isShort = elements <= 32768 || length <= 256;
  return isShort || fillsDevice ? Splitting::Optional : Splitting::Always;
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

static int getRepeats(const ScheduledKernel &kernel, const Node &node) {
  bool repeats =
      node.level == Level::Element &&
      !std::visit([](auto &s) { return s.isResident(); }, kernel.schedule);
  return repeats ? std::popcount(node.neededIn) : 1;
}

static double getTraffic(const ScheduledKernel &kernel) {
  const KernelForm &form = kernel.form;
  double traffic = 0;
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    if (node.kind != Node::Kind::Load)
      continue;
    // A broadcast operand is read from memory once, and then from the caches.
    int64_t size = getByteSize(node.getElementType());
    double bytes = size * std::min<double>(countOf(node.value),
                                           getEvaluations(form, node.level));
    if (node.isStreamed && !kernel.isStaged(/*isStore=*/false, id))
      bytes *= getWaste(form, node.index, size) * getRepeats(kernel, node);
    traffic += bytes;
  }
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    int64_t size = getByteSize(elementTypeOf(store.result));
    double bytes = size * getEvaluations(form, store.level);
    if (store.level == Level::Element && !kernel.isStaged(/*isStore=*/true, id))
      bytes *= getWaste(form, store.offset, size);
    traffic += bytes;
  }
  for (const Partial &partial : form.partials) {
    int64_t count = kernel.getPartialCount(partial);
    double bytes = getByteSize(form.nodes[partial.node].getElementType()) *
                   (partial.keepsColumns ? form.columns : 1);
    traffic += count == 1 ? bytes : (2 * count + 1) * bytes;
  }
  return traffic;
}

static double getWork(const ScheduledKernel &kernel) {
  const KernelForm &form = kernel.form;
  // What is the same for all of a vector's lanes is computed once.
  int64_t lanes = std::visit([](auto &s) { return s.lanes; }, kernel.schedule);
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
            (isUniform.back() ? lanes : 1);
  }
  return work;
}

/// What decides among one subgraph's kernels. On a CPU, gathers and short rows
/// cost more than their bytes.
static double getRank(const ScheduledKernel &kernel) {
  const auto *cpu = std::get_if<CpuSchedule>(&kernel.schedule);
  if (!cpu)
    return kernel.traffic;
  return kernel.traffic + getEvaluations(kernel.form, Level::Element) *
                              (8 * cpu->scatteredAccesses + 16.0 / cpu->lanes);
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

/// In the same form, the length of the runs in which a broadcast or a slice is
/// uniform or contiguous: the least `n` of `row / n` and `row % n`.
static std::optional<int64_t> findRunLength(const KernelForm &form) {
  std::optional<int64_t> length;
  IndexExpr row = IndexExpr::get(Variable::Row, form.rows);
  auto inspect = [&](const IndexExpr &offset) {
    for (const auto &[coefficient, atom] : offset.getTerms())
      if (atom->dividend == row && form.rows % atom->divisor == 0 &&
          atom->divisor > 1)
        length = std::min(length.value_or(form.rows), atom->divisor);
  };
  for (const Node &node : form.nodes)
    inspect(node.index);
  for (const Store &store : form.stores)
    inspect(store.offset);
  return length;
}

/// The domains that `graph`'s reductions dictate. Reductions to a scalar that
/// nothing in the kernel waits for dictate none.
static Result<SmallVector<Domain, 2>> proposeDomains(const Subgraph &graph,
                                                     const Target &target) {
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

template <typename Schedule>
static Result<ScheduledKernel> price(KernelForm &form,
                                     Result<Schedule> schedule) {
  FUSION_TRY(schedule);
  ScheduledKernel kernel{std::move(form), std::move(*schedule)};
  kernel.traffic = getTraffic(kernel);
  kernel.work = getWork(kernel);
  return kernel;
}

static Result<ScheduledKernel> scheduleOver(const Subgraph &graph,
                                            const Domain &domain,
                                            const Target &target) {
  Result<KernelForm> form =
      KernelForm::build(graph, domain, [&](const Reduction &reduction) {
        return getSplitting(reduction, target);
      });
  FUSION_TRY(form);
  if (const auto *gpu = std::get_if<GpuTarget>(&target))
    return price(*form, GpuSchedule::choose(*form, *gpu));
  return price(*form, CpuSchedule::choose(*form, std::get<CpuTarget>(target)));
}

Result<ScheduledKernel>
ScheduledKernel::choose(const Subgraph &graph, const Target &target,
                        function_ref<bool(const ScheduledKernel &)> accept) {
  Result<SmallVector<Domain, 2>> domains = proposeDomains(graph, target);
  FUSION_TRY(domains);
  if (domains->empty())
    for (Value anchor : findAnchors(graph))
      domains->push_back(Domain::withRowLength(anchor, 1));

  std::optional<ScheduledKernel> best;
  Error refusal{"it was fused for another target"};
  for (size_t next = 0; next < domains->size(); ++next) {
    Domain domain = (*domains)[next];
    Result<ScheduledKernel> kernel = scheduleOver(graph, domain, target);
    if (!kernel) {
      refusal = kernel.error();
      continue;
    }
    if (domain.rowLength == 1) {
      SetVector<int64_t> lengths = suggestRowLengths(kernel->form);
      const auto *cpu = std::get_if<CpuSchedule>(&kernel->schedule);
      if (cpu && cpu->scatteredAccesses > 0)
        if (std::optional<int64_t> length = findRunLength(kernel->form))
          lengths.insert(*length);
      for (int64_t length : lengths)
        domains->push_back(Domain::withRowLength(domain.anchor, length));
    }
    if ((!accept || accept(*kernel)) &&
        (!best || getRank(*kernel) < getRank(*best)))
      best = std::move(*kernel);
  }
  if (!best)
    return refusal;
  return std::move(*best);
}

Result<ScheduledKernel> ScheduledKernel::forPart(Region &part,
                                                 const Target &target) {
  return choose(
      Subgraph::fromRegion(part), target, [](const ScheduledKernel &kernel) {
        return llvm::all_of(kernel.form.partials, [&](const Partial &partial) {
          auto op = dyn_cast<PartialReduceOp>(partial.reduction.op);
          return kernel.getPartialCount(partial) ==
                 (op ? shapeOf(op).front() : 1);
        });
      });
}

int64_t ScheduledKernel::getPartialCount(const Partial &partial) const {
  return std::visit([&](auto &s) { return s.getPartialCount(partial); },
                    schedule);
}

bool ScheduledKernel::isStaged(bool isStore, uint32_t id) const {
  return std::visit(
      [&](auto &s) { return s.findStaged(isStore, id) != nullptr; }, schedule);
}
