#include "PlanBuilder.h"
#include "LibraryCalls.h"
#include "fusion/Analysis/Donation.h"
#include "fusion/Compiler/Program.h"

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
  PlanBuilder(ModuleOp module, const Target &target);
  Plan build(func::FuncOp function);

private:
  BufferId addBuffer(Buffer::Kind kind, uint64_t bytes, size_t index = 0);
  BufferId getBuffer(Value value);
  void bindSignature(func::FuncOp function);
  void appendSteps(func::FuncOp function, std::vector<Step> &steps);
  Step createStep(Operation *op, std::string name);
  Step createCall(Operation *op, const LibraryCallInfo &info);
  std::vector<Step> createFallback(Step call, func::FuncOp addBias);

  SymbolTable symbols;
  const Target &target;
  Plan plan;
  DenseMap<Value, BufferId> buffers;
  DenseMap<Operation *, uint32_t> kernels;
};
} // namespace

PlanBuilder::PlanBuilder(ModuleOp module, const Target &target)
    : symbols(module), target(target) {
  for (auto function : module.getOps<func::FuncOp>())
    for (LaunchOp launch : function.getOps<LaunchOp>())
      kernels.try_emplace(launch, kernels.size());
}

BufferId PlanBuilder::addBuffer(Buffer::Kind kind, uint64_t bytes,
                                size_t index) {
  plan.buffers.push_back({kind, bytes, uint32_t(index)});
  return plan.buffers.size() - 1;
}

BufferId PlanBuilder::getBuffer(Value value) {
  value = getFirstOccupant(value);
  auto [entry, isNew] = buffers.try_emplace(value);
  if (!isNew)
    return entry->second;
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
  return step;
}

/// The call without its bias, then the steps of `addBias`.
std::vector<Step> PlanBuilder::createFallback(Step call, func::FuncOp addBias) {
  Value sum = addBias.front().getTerminator()->getOperand(0);
  buffers[addBias.getArgument(0)] = call.writes[0];
  buffers[addBias.getArgument(1)] = call.reads.back();
  buffers[getStorage(sum)] = call.writes[0];
  call.reads.pop_back();
  std::get<Matmul>(std::get<LibraryCall>(call.action).problem).addend =
      Matmul::Addend::None;
  std::vector<Step> steps = {std::move(call)};
  appendSteps(addBias, steps);
  return steps;
}

Step PlanBuilder::createCall(Operation *op, const LibraryCallInfo &info) {
  Step step = createStep(op, info.name);
  LibraryCall &call = step.action.emplace<LibraryCall>(LibraryCall{
      info.problem, addBuffer(Buffer::Kind::Temporary, info.scratchBytes)});
  if (auto addBias = op->getAttrOfType<FlatSymbolRefAttr>(addBiasAttrName))
    call.fallback =
        createFallback(step, symbols.lookup<func::FuncOp>(addBias.getAttr()));
  return step;
}

void PlanBuilder::appendSteps(func::FuncOp function, std::vector<Step> &steps) {
  for (Operation &op : function.front()) {
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      StringRef name = launch.getKernel().getLeafReference();
      steps.push_back(
          createStep(launch, name.take_front(name.rfind("_kernel")).str()));
      steps.back().action = KernelLaunch{
          kernels.lookup(launch), uint32_t(launch.getBlocks()),
          uint32_t(launch.getThreads()), launch.getScalars().vec()};
    } else if (auto info = getLibraryCall(&op, target)) {
      steps.push_back(createCall(&op, *info));
    }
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

Plan fusion::buildPlan(func::FuncOp function, const Target &target) {
  return PlanBuilder(function->getParentOfType<ModuleOp>(), target)
      .build(function);
}
