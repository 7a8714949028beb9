// Every op that is not recomputed belongs to one group, and a group writes
// those of its values that others read. The search starts with a group for each
// op, and has two moves: it merges groups, and it has a value's readers
// recompute it. A move stands if lib/Schedule finds kernels that take no
// longer.

#include "Partition.h"
#include "GroupOrder.h"
#include "RecomputedOps.h"
#include "fusion/Dialect/Provenance.h"

#include <map>
#include <set>

using namespace mlir;
using namespace fusion;

/// These bound the search's time, and a kernel's parameters.
static constexpr size_t maxOps = 384;
static constexpr size_t maxBuffers = 96;
/// Times within this ratio differ only by rounding.
static constexpr double tie = 1 + 1e-9;
/// How many of a value's readers are tried as siblings of each.
static constexpr size_t maxSiblings = 4;
/// How many reasons a kernel gives for where it ends.
static constexpr size_t maxBoundaries = 3;

namespace {
// NOLINTNEXTLINE(bugprone-exception-escape): moving a variant never throws.
struct Group {
  /// Empty once the group has merged into another.
  SmallVector<Operation *> owned;
  SetVector<Value> inputs;
  /// Its ops are primitives if it has a kernel; else it is one other op.
  std::optional<ScheduledKernel> kernel;
  Subgraph graph;
  /// Changes whenever the group does.
  uint32_t version = 0;
};

class Partitioner {
public:
  Partitioner(Block &block, const Target &target, Goal goal)
      : block(block), recomputed(findRecomputedOps(block)), target(target),
        speed(getSpeed(target)), goal(goal) {}
  LogicalResult makeInitialGroups();
  void search();
  std::vector<FusedKernel> takeKernels();

private:
  Group gather(SmallVector<Operation *> owned) const;
  Status price(Group &group, const GroupSet &members) const;
  Goal getGoal(const Group &group) const;
  double getSeconds(const Group &group, Goal measure) const;
  void install(GroupId id, Group group);

  void shareScores();
  bool mergeAll();
  bool tryMerge(GroupId a, GroupId b);
  Status merge(GroupId a, GroupId b);
  bool recomputeAll();
  bool tryRecomputing(Operation *op);

  std::optional<GroupId> getOwner(Value value) const;
  GroupSet getProducers(GroupId id) const;
  GroupSet getConsumers(GroupId id) const;

  Block &block;
  DenseSet<Operation *> recomputed;
  const Target &target;
  Speed speed;
  Goal goal;

  std::vector<Group> groups;
  GroupOrder order;
  DenseMap<Operation *, GroupId> owners;
  DenseMap<Value, std::set<GroupId>> readers;
  uint32_t lastVersion = 0;
  bool mayComputeOperands = false;
  /// Why groups did not merge, by their versions.
  DenseMap<std::pair<uint32_t, uint32_t>, std::string> refusals;
};
} // namespace

std::optional<GroupId> Partitioner::getOwner(Value value) const {
  auto found = owners.find(value.getDefiningOp());
  return found == owners.end() ? std::nullopt : std::optional(found->second);
}

GroupSet Partitioner::getProducers(GroupId id) const {
  GroupSet producers;
  for (Value input : groups[id].inputs)
    if (std::optional<GroupId> owner = getOwner(input))
      producers.insert(*owner);
  return producers;
}

GroupSet Partitioner::getConsumers(GroupId id) const {
  GroupSet consumers;
  for (Operation *op : groups[id].owned)
    for (Value result : op->getResults())
      if (auto found = readers.find(result); found != readers.end())
        consumers.insert_range(found->second);
  return consumers;
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

/// The group of `owned`, with the recomputed ops that they need, and its
/// inputs.
Group Partitioner::gather(SmallVector<Operation *> owned) const {
  Group group;
  SetVector<Operation *> ops(owned.begin(), owned.end());
  for (size_t i = 0; i < ops.size(); ++i) {
    for (Value operand : ops[i]->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      if (producer && recomputed.contains(producer))
        ops.insert(producer);
      else if (!producer || !ops.contains(producer))
        group.inputs.insert(operand);
    }
  }
  auto isEarlier = [](Operation *a, Operation *b) {
    return a->isBeforeInBlock(b);
  };
  SmallVector<Operation *> sorted(ops.takeVector());
  llvm::sort(sorted, isEarlier);
  group.graph.ops.insert_range(sorted);
  llvm::sort(owned, isEarlier);
  group.owned = std::move(owned);
  return group;
}

/// Finds the kernel and the time of `group`, which is to replace `members`.
Status Partitioner::price(Group &group, const GroupSet &members) const {
  group.graph.results.clear();
  for (Operation *op : group.owned) {
    Value result = op->getResult(0);
    auto found = readers.find(result);
    if (found != readers.end() &&
        llvm::any_of(found->second,
                     [&](GroupId reader) { return !members.contains(reader); }))
      group.graph.results.push_back(result);
  }
  if (llvm::any_of(group.graph.ops, runsOnce) &&
      (group.graph.results.size() != 1 || !runsOnce(group.graph.ops.back()) ||
       group.graph.results.front() != group.graph.ops.back()->getResult(0)))
    return Error{"constant weights are packed once, by a kernel of their own"};
  if (group.graph.ops.size() > maxOps ||
      group.inputs.size() + group.graph.results.size() > maxBuffers)
    return Error{"the kernel would be too large"};

  Result<ScheduledKernel> kernel = ScheduledKernel::choose(group.graph, target);
  FUSION_TRY(kernel);
  if (kernel->codeSize > ScheduledKernel::maxCodeSize && group.owned.size() > 1)
    return Error{"the kernel would take too long to compile"};
  group.kernel = std::move(*kernel);
  return {};
}

static bool sumsProducts(const Group &group) {
  return group.kernel && group.kernel->sumsProducts();
}

static const Tiling *getTiling(const Group &group) {
  return group.kernel ? group.kernel->getTiling() : nullptr;
}

/// The bits of a dot that is not invariant depend on the rows anyway.
Goal Partitioner::getGoal(const Group &group) const {
  const Tiling *tiling = getTiling(group);
  return tiling && !tiling->contraction.isInvariant ? Goal::Time : goal;
}

double Partitioner::getSeconds(const Group &group, Goal measure) const {
  double seconds = 0;
  if (group.kernel)
    for (const Cost &cost : {group.kernel->cost, group.kernel->finishing})
      if (cost.bytes > 0)
        seconds += measure == Goal::Time ? cost.getSeconds(speed)
                                         : cost.getBusySeconds(speed);
  return seconds;
}

/// Whether one of `group`'s own ops leads to an operand of products in it.
static bool computesOperands(const Group &group) {
  DenseSet<Value> needed;
  for (Operation *op : llvm::reverse(group.graph.ops)) {
    bool isNeeded = needed.contains(op->getResult(0));
    if (isNeeded && llvm::is_contained(group.owned, op))
      return true;
    if (isNeeded || sumsProducts(op))
      needed.insert_range(op->getOperands());
  }
  return false;
}

void Partitioner::install(GroupId id, Group group) {
  for (Value input : groups[id].inputs)
    readers[input].erase(id);
  for (Value input : group.inputs)
    readers[input].insert(id);
  for (Operation *op : group.owned)
    owners[op] = id;
  group.version = ++lastVersion;
  groups[id] = std::move(group);
}

LogicalResult Partitioner::makeInitialGroups() {
  for (Operation &op : block) {
    if (recomputed.contains(&op))
      continue;
    Group group;
    if (isPrimitive(&op)) {
      group = gather({&op});
    } else {
      group.owned = {&op};
      for (Value input : getInputs(&op)) {
        while (recomputed.contains(input.getDefiningOp()))
          input = cast<ReshapeOp>(input.getDefiningOp()).getX();
        group.inputs.insert(input);
      }
    }
    groups.emplace_back();
    order.append();
    install(groups.size() - 1, std::move(group));
  }
  for (Group &group : groups) {
    if (group.graph.ops.empty())
      continue;
    if (Status priced = price(group, {}); !priced)
      return emitError(group.owned.front()->getLoc())
             << "cannot be compiled: " << priced.error().message;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

Status Partitioner::merge(GroupId a, GroupId b) {
  std::optional<GroupOrder::Merge> plan = order.plan(
      a, b, [&](GroupId id) { return getProducers(id); },
      [&](GroupId id) { return getConsumers(id); });
  if (!plan)
    return Error{"too many kernels stand between them"};
  SmallVector<Operation *> owned;
  double separateBytes = 0;
  for (GroupId member : plan->members) {
    if (!groups[member].kernel)
      return makeError("{} must run between them",
                       describeSourceOp(groups[member].owned.front()));
    llvm::append_range(owned, groups[member].owned);
    separateBytes += groups[member].kernel->cost.bytes;
  }

  Group merged = gather(std::move(owned));
  if (!mayComputeOperands && computesOperands(merged))
    return Error{"epilogues come first"};
  FUSION_TRY(price(merged, plan->members));
  // Two layers' slices of one tensor are better off in each layer's dot.
  auto feedsProducts = [&](GroupId member) {
    return !sumsProducts(groups[member]) &&
           llvm::any_of(getConsumers(member), [&](GroupId reader) {
             return sumsProducts(groups[reader]);
           });
  };
  if (merged.kernel->cost.bytes * tie >= separateBytes &&
      llvm::all_of(plan->members, feedsProducts))
    return Error{"they make operands of products, and share no bytes"};
  Goal measure = getGoal(merged);
  double seconds = getSeconds(merged, measure), separateSeconds = 0;
  for (GroupId member : plan->members)
    separateSeconds += getSeconds(groups[member], measure);
  if (seconds > separateSeconds * tie)
    return makeError(
        "together they would take an estimated {:.3g} times as long, {}",
        seconds / separateSeconds,
        merged.kernel->cost.bytes > separateBytes ? "moving more bytes"
        : measure == Goal::Time && merged.kernel->cost.blocks < speed.blocks
            ? "on too few blocks"
            : "recomputing values");
  for (GroupId member : plan->members)
    install(member, {});
  install(plan->members.front(), std::move(merged));
  order.commit(*plan);
  return {};
}

bool Partitioner::tryMerge(GroupId a, GroupId b) {
  std::pair<uint32_t, uint32_t> versions =
      std::minmax(groups[a].version, groups[b].version);
  if (a == b || !groups[a].kernel || !groups[b].kernel ||
      refusals.contains(versions))
    return false;
  Status merged = merge(a, b);
  if (!merged)
    refusals[versions] = merged.error().message;
  return bool(merged);
}

/// Sums of the same scores go together before an epilogue can keep them apart.
void Partitioner::shareScores() {
  DenseMap<Operation *, SmallVector<Operation *>> sums;
  for (AttendOp op : block.getOps<AttendOp>()) {
    for (Operation *scores : llvm::filter_to_vector(
             groups[owners[op]].graph.ops, llvm::IsaPred<ScoresOp>)) {
      for (Operation *earlier : ArrayRef(sums[scores]).take_back(maxSiblings))
        tryMerge(owners[earlier], owners[op]);
      sums[scores].push_back(op);
    }
  }
}

/// Tries each value's producer with its readers, and the readers with each
/// other. The largest values come first: where merges exclude each other, the
/// one that saves the most wins.
bool Partitioner::mergeAll() {
  std::multimap<int64_t, Value, std::greater<>> values;
  for (Value argument : block.getArguments())
    values.emplace(bytesOf(argument).getEstimate(), argument);
  for (Operation &op : block)
    for (Value result : op.getResults())
      values.emplace(bytesOf(result).getEstimate(), result);

  bool changed = false;
  for (Value value : llvm::make_second_range(values)) {
    // Groups are known by an op of theirs, since merges rename them.
    SmallVector<Operation *> users;
    for (GroupId reader : readers.lookup(value))
      if (groups[reader].kernel)
        users.push_back(groups[reader].owned.front());
    for (auto [index, user] : llvm::enumerate(users)) {
      if (std::optional<GroupId> owner = getOwner(value))
        changed |= tryMerge(*owner, owners[user]);
      for (Operation *sibling :
           ArrayRef(users).take_front(index).take_back(maxSiblings))
        changed |= tryMerge(owners[sibling], owners[user]);
    }
  }
  return changed;
}

//===----------------------------------------------------------------------===//
// Recomputing
//===----------------------------------------------------------------------===//

/// Has the readers of `op` recompute it, and what it needs of its group short
/// of a stored value or a reduction, if that takes no longer than the round
/// trip. Dots may recompute reductions too, as those of a norm.
bool Partitioner::tryRecomputing(Operation *op) {
  GroupId source = owners[op];
  const std::set<GroupId> &users = readers[op->getResult(0)];
  if (Reduction::match(op) || users.size() > maxSiblings ||
      llvm::any_of(users, [&](GroupId user) { return !groups[user].kernel; }))
    return false;
  auto isDot = [&](GroupId user) { return getTiling(groups[user]) != nullptr; };
  auto multiplies = [&](GroupId user) { return sumsProducts(groups[user]); };
  if (sumsProducts(op) ||
      (!mayComputeOperands && llvm::any_of(users, multiplies)))
    return false;
  bool isForDots = !users.empty() && llvm::all_of(users, isDot);
  Goal measure = isForDots ? getGoal(groups[*users.begin()]) : goal;
  GroupSet affected(users.begin(), users.end());
  affected.insert(source);

  SetVector<Operation *> moved;
  moved.insert(op);
  for (size_t i = 0; i < moved.size(); ++i)
    for (Value operand : moved[i]->getOperands())
      if (Operation *producer = groups[source].graph.getProducer(operand);
          producer && !sumsProducts(producer) &&
          (isForDots || !Reduction::match(producer)) &&
          !llvm::is_contained(groups[source].graph.results, operand))
        moved.insert(producer);
  moved.remove_if(
      [&](Operation *ancestor) { return recomputed.contains(ancestor); });

  // What each group must write depends on all the others, so they are changed
  // first, and put back if that does not pay.
  SmallVector<Group, 0> saved;
  double oldSeconds = 0;
  recomputed.insert_range(moved);
  for (GroupId id : affected) {
    saved.push_back(groups[id]);
    oldSeconds += getSeconds(groups[id], measure);
    install(id, gather(llvm::filter_to_vector(groups[id].owned, [&](auto *own) {
              return !moved.contains(own);
            })));
  }
  double newSeconds = 0;
  bool fits = llvm::all_of(affected, [&](GroupId id) {
    Group &group = groups[id];
    bool priced = group.owned.empty() || price(group, {});
    newSeconds += getSeconds(group, measure);
    return priced;
  });
  bool savesLaunch = groups[source].owned.empty();
  if (fits && (savesLaunch ? newSeconds <= oldSeconds * tie
                           : newSeconds * tie < oldSeconds)) {
    for (Operation *gone : moved)
      owners.erase(gone);
    return true;
  }

  for (Operation *kept : moved)
    recomputed.erase(kept);
  for (auto [id, group] : llvm::zip_equal(affected, saved)) {
    uint32_t version = group.version;
    install(id, std::move(group));
    groups[id].version = version;
  }
  return false;
}

bool Partitioner::recomputeAll() {
  bool changed = false;
  for (Operation &op : llvm::reverse(block)) {
    auto owner = owners.find(&op);
    if (owner != owners.end() && groups[owner->second].kernel &&
        llvm::is_contained(groups[owner->second].graph.results,
                           op.getResult(0)))
      changed |= tryRecomputing(&op);
  }
  return changed;
}

/// An epilogue runs once for each element, and an operand once for each tile.
/// So what lies between two dots is offered to the first before the second.
void Partitioner::search() {
  shareScores();
  while (mergeAll() || recomputeAll()) {
  }
  if (llvm::none_of(groups,
                    [](const Group &group) { return sumsProducts(group); }))
    return;
  mayComputeOperands = true;
  refusals.clear();
  while (mergeAll() || recomputeAll()) {
  }
}

std::vector<FusedKernel> Partitioner::takeKernels() {
  std::vector<FusedKernel> kernels;
  for (auto [id, group] : llvm::enumerate(groups)) {
    if (!group.kernel)
      continue;
    SmallVector<std::string> boundaries;
    GroupSet neighbours = getProducers(id);
    neighbours.insert_range(getConsumers(id));
    for (GroupId other : neighbours) {
      auto refusal =
          refusals.find(std::minmax(group.version, groups[other].version));
      if (refusal == refusals.end() || boundaries.size() == maxBoundaries)
        continue;
      std::string boundary = fmt::format(
          "not merged with {}: {}",
          describeSourceOp(groups[other].owned.back()), refusal->second);
      if (!llvm::is_contained(boundaries, boundary))
        boundaries.push_back(std::move(boundary));
    }
    kernels.push_back({group.graph, *group.kernel, std::move(boundaries)});
  }
  return kernels;
}

FailureOr<std::vector<FusedKernel>>
fusion::partition(Block &block, const Target &target, Goal goal) {
  Partitioner partitioner(block, target, goal);
  if (failed(partitioner.makeInitialGroups()))
    return failure();
  if (goal != Goal::Unfused)
    partitioner.search();
  return partitioner.takeKernels();
}
