#include "PlanBuilder.h"
#include "DescribeSteps.h"
#include "Fallbacks.h"
#include "LibraryCalls.h"
#include "fusion/Compiler/Program.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Schedule/Donation.h"

using namespace mlir;
using namespace fusion;

static std::vector<std::byte> getBytes(DenseElementsAttr attr) {
  Type element = attr.getElementType();
  std::vector<std::byte> bytes;
  if (element.isInteger(1)) {
    for (bool value : attr.getValues<bool>())
      bytes.push_back(std::byte(value));
    return bytes;
  }
  auto raw = std::as_bytes(
      std::span(attr.getRawData().data(), attr.getRawData().size()));
  for (int64_t copies = attr.isSplat() ? attr.size() : 1; copies > 0; --copies)
    llvm::append_range(bytes, raw);
  return bytes;
}

namespace {
class PlanBuilder {
public:
  PlanBuilder(ModuleOp module, const Target &target, Kernels kernels,
              ArrayRef<StepInfo> infos, SizeRulesBuilder &rules)
      : symbols(module), target(target), kernels(std::move(kernels)),
        infos(infos), rules(rules) {}
  Plan build(func::FuncOp function);

private:
  BufferId addBuffer(Buffer::Kind kind, const Size &bytes, size_t index = 0);
  BufferId getBuffer(Value value);
  void bindSignature(func::FuncOp function);
  void appendSteps(func::FuncOp function, std::vector<Step> &steps);
  Step createStep(Operation *op, std::string name);
  Step createLaunch(LaunchOp op);
  Step createCall(LibraryCallOpInterface op);
  std::vector<Step> createFallback(Step call, func::FuncOp repeatBias);

  SymbolTable symbols;
  const Target &target;
  Kernels kernels;
  ArrayRef<StepInfo> infos;
  SizeRulesBuilder &rules;
  Plan plan;
  DenseMap<Value, BufferId> buffers;
  llvm::StringMap<uint32_t> kernelIndices;
};
} // namespace

BufferId PlanBuilder::addBuffer(Buffer::Kind kind, const Size &bytes,
                                size_t index) {
  plan.buffers.push_back(
      {.kind = kind,
       .bytes = bytes.isStatic() ? uint64_t(bytes.getConstant()) : 0,
       .index = uint32_t(index),
       .sized = rules.addIfSized(bytes)});
  return plan.buffers.size() - 1;
}

BufferId PlanBuilder::getBuffer(Value value) {
  value = getFirstOccupant(value);
  auto [entry, isNew] = buffers.try_emplace(value);
  if (!isNew)
    return entry->second;
  if (runsOnce(value.getDefiningOp()))
    return entry->second = addBuffer(Buffer::Kind::Kept, bytesOf(value));
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return entry->second = addBuffer(Buffer::Kind::Temporary, bytesOf(value));
  plan.constants.push_back(
      getBytes(cast<DenseElementsAttr>(constant.getValue())));
  return entry->second = addBuffer(Buffer::Kind::Constant, bytesOf(value),
                                   plan.constants.size() - 1);
}

void PlanBuilder::bindSignature(func::FuncOp function) {
  for (Value argument : function.getArguments()) {
    buffers[argument] = addBuffer(Buffer::Kind::Argument, bytesOf(argument),
                                  plan.arguments.size());
    plan.arguments.push_back(convertTensorType(argument.getType()));
  }
  // The fuser has given each result that is not empty a storage of its own.
  for (auto [result, donor] :
       llvm::zip_equal(function.front().getTerminator()->getOperands(),
                       getDonors(function))) {
    if (donor) {
      plan.donors[plan.results.size()] = donor.getArgNumber();
      buffers.try_emplace(getFirstOccupant(result), getBuffer(donor));
    } else {
      buffers[getFirstOccupant(result)] =
          addBuffer(Buffer::Kind::Result, bytesOf(result), plan.results.size());
    }
    plan.results.push_back(convertTensorType(result.getType()));
  }
}

Step PlanBuilder::createStep(Operation *op, std::string name) {
  Step step{std::move(name)};
  for (Value operand : op->getOperands())
    step.reads.push_back(getBuffer(operand));
  for (Value result : op->getResults())
    step.writes.push_back(getBuffer(result));
  if (auto index = op->getAttrOfType<IntegerAttr>(stepAttrName))
    step.info = infos[index.getInt()];
  return step;
}

/// The steps of `repeatBias`, then the call with their result as its addend.
std::vector<Step> PlanBuilder::createFallback(Step call,
                                              func::FuncOp repeatBias) {
  Value rows = repeatBias.front().getTerminator()->getOperand(0);
  buffers[repeatBias.getArgument(0)] =
      std::exchange(call.reads.back(), call.writes[0]);
  buffers[getStorage(rows)] = call.writes[0];
  std::get<Matmul>(std::get<LibraryCall>(call.action).problem).addend =
      Matmul::Addend::Matrices;
  call.info = {};
  std::vector<Step> steps;
  appendSteps(repeatBias, steps);
  steps.push_back(std::move(call));
  return steps;
}

Step PlanBuilder::createCall(LibraryCallOpInterface op) {
  Problem problem = op.getProblem();
  LibraryCallInfo info = describeCall(op, target);
  Step step = createStep(op, info.name);
  LibraryCall &call = step.action.emplace<LibraryCall>(LibraryCall{
      problem, addBuffer(Buffer::Kind::Temporary, int64_t(info.scratchBytes))});
  Sizes sizes = op.getProblemSizes();
  call.sized = rules.addIfAnySized(sizes);
  // The libraries count all but a batch's strides in 32 bits.
  for (auto [index, size] : llvm::enumerate(sizes))
    if (!size.isStatic() && index != 5 && index != 7)
      rules.require(INT32_MAX - size,
                    describeSourceOp(op) + ", whose library counts in 32 bits");
  if (auto repeatBias =
          op->getAttrOfType<FlatSymbolRefAttr>(repeatBiasAttrName))
    call.fallback = createFallback(
        step, symbols.lookup<func::FuncOp>(repeatBias.getAttr()));
  if (auto name = op->getAttrOfType<FlatSymbolRefAttr>(fallbackAttrName)) {
    auto fallback = symbols.lookup<func::FuncOp>(name.getAttr());
    for (auto [argument, buffer] :
         llvm::zip_equal(fallback.getArguments(), step.reads))
      buffers[argument] = buffer;
    buffers[getFirstOccupant(fallback.front().getTerminator()->getOperand(0))] =
        step.writes[0];
    appendSteps(fallback, call.fallback);
  }
  return step;
}

Step PlanBuilder::createLaunch(LaunchOp op) {
  StringAttr symbol = op.getKernel().getLeafReference();
  // A CPU's kernels have the same entry if they have the same code.
  const KernelImage &image = kernels[symbol];
  auto [index, isNew] = kernelIndices.try_emplace(
      image.object.empty() ? symbol.getValue() : image.entry,
      plan.kernels.size());
  if (isNew)
    plan.kernels.push_back(image);
  StringRef name = symbol.getValue();
  Step step = createStep(op, name.take_front(name.rfind("_kernel")).str());
  Sizes sizes = op.getSizes();
  step.action = KernelLaunch{index->second,
                             uint32_t(std::max<int64_t>(op.getBlocks(), 0)),
                             uint32_t(std::max<int64_t>(op.getThreads(), 1)),
                             op.getScalars().vec(), rules.addIfAnySized(sizes)};
  rules.addRequirements(op);
  if (!sizes.front().isStatic())
    rules.require(INT32_MAX - sizes.front(), "the grid of " + step.name);
  return step;
}

void PlanBuilder::appendSteps(func::FuncOp function, std::vector<Step> &steps) {
  for (Operation &op : function.front()) {
    if (auto launch = dyn_cast<LaunchOp>(op))
      steps.push_back(createLaunch(launch));
    else if (auto call = dyn_cast<LibraryCallOpInterface>(op))
      steps.push_back(createCall(call));
  }
}

Plan PlanBuilder::build(func::FuncOp function) {
  if (const auto *gpu = std::get_if<GpuTarget>(&target)) {
    plan.architecture = gpu->architecture;
    plan.smCount = gpu->getSmCount();
  } else {
    plan.cpuArchitecture = getArchitectureName(target);
    plan.cpuFeatures = std::get<CpuTarget>(target).features;
  }
  bindSignature(function);
  appendSteps(function, plan.steps);
  layOutWorkspace(plan);
  return std::move(plan);
}

Plan fusion::buildPlan(func::FuncOp function, const Target &target,
                       Kernels kernels, ArrayRef<StepInfo> infos,
                       SizeRulesBuilder &rules) {
  return PlanBuilder(function->getParentOfType<ModuleOp>(), target,
                     std::move(kernels), infos, rules)
      .build(function);
}
