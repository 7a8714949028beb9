#include "PlanBuilder.h"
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

Plan fusion::buildPlan(func::FuncOp function) {
  Plan plan;
  DenseMap<Value, BufferId> buffers;
  auto addBuffer = [&](Value value, Buffer::Kind kind, size_t index) {
    buffers[getStorage(value)] = plan.buffers.size();
    plan.buffers.push_back({kind, uint64_t(bytesOf(value)), uint32_t(index)});
  };
  auto getBuffer = [&](Value value) {
    value = getStorage(value);
    auto constant = value.getDefiningOp<arith::ConstantOp>();
    if (!buffers.contains(value) && constant) {
      addBuffer(value, Buffer::Kind::Constant, plan.constants.size());
      plan.constants.push_back(
          getBytes(cast<DenseElementsAttr>(constant.getValue())));
    } else if (!buffers.contains(value)) {
      addBuffer(value, Buffer::Kind::Temporary, 0);
    }
    return buffers[value];
  };

  for (Value argument : function.getArguments()) {
    addBuffer(argument, Buffer::Kind::Argument, plan.arguments.size());
    plan.arguments.push_back(convertTensorType(argument.getType()));
  }
  // The fuser has given each result that is not empty a storage of its own.
  for (auto [result, donor] :
       llvm::zip_equal(function.front().getTerminator()->getOperands(),
                       getDonors(function))) {
    if (donor) {
      plan.donors[plan.results.size()] = donor.getArgNumber();
      buffers.try_emplace(getStorage(result), getBuffer(donor));
    } else {
      addBuffer(result, Buffer::Kind::Result, plan.results.size());
    }
    plan.results.push_back(convertTensorType(result.getType()));
  }
  for (LaunchOp launch : function.getOps<LaunchOp>()) {
    StringRef name = launch.getKernel().getLeafReference();
    Step step{name.take_front(name.rfind("_kernel")).str()};
    for (Value input : launch.getInputs())
      step.reads.push_back(getBuffer(input));
    for (Value result : launch.getResults())
      step.writes.push_back(getBuffer(result));
    step.action =
        KernelLaunch{uint32_t(plan.steps.size()), uint32_t(launch.getBlocks()),
                     uint32_t(launch.getThreads()), launch.getScalars().vec()};
    plan.steps.push_back(std::move(step));
  }
  layOutWorkspace(plan);
  return plan;
}
