#include "fusion/Jit/CpuCode.h"

#include "CpuCompiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/TargetParser/Host.h"

using namespace fusion;
namespace orc = llvm::orc;

static Status checkFeatures(llvm::StringRef needed) {
  static const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  std::vector<std::string_view> lacking;
  for (llvm::StringRef feature : llvm::split(needed, ','))
    if (feature.consume_front("+") && !present.lookup(feature))
      lacking.push_back(feature);
  if (lacking.empty())
    return {};
  return makeError("the program is compiled for a CPU with {}, which this one "
                   "lacks",
                   fmt::join(lacking, ", "));
}

Result<const Plan *> fusion::selectCpuPlan(const Package &package) {
  Result<std::vector<const Plan *>> plans = package.getCpuPlans();
  FUSION_TRY(plans);
  Status status;
  for (const Plan *plan : *plans) {
    status = checkFeatures(plan->cpuFeatures);
    if (status)
      return plan;
  }
  return status.error();
}

static Error describe(llvm::Error error) {
  return {"cannot link the kernels: " + llvm::toString(std::move(error))};
}

Status fusion::linkCpuCode(Plan &plan) {
  FUSION_TRY(checkFeatures(plan.cpuFeatures));
  if (plan.kernels.empty() || plan.architecture != 0)
    return {};
  CpuCode code;
  initializeNativeTarget();
  auto created =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!created)
    return describe(created.takeError());
  std::shared_ptr<orc::LLJIT> jit = std::move(*created);
  code.owner = jit;
  // A host that loads us as a plug-in need not have the math library in sight.
  if (auto math = jit->loadPlatformDynamicLibrary("libm.so.6"))
    jit->getMainJITDylib().addToLinkOrder(*math);
  else
    llvm::consumeError(math.takeError());

  // In a package, kernels with the same entry may repeat the same code.
  llvm::StringSet<> linked;
  for (const KernelImage &image : plan.kernels) {
    if (linked.insert(image.entry).second)
      if (llvm::Error error = jit->addObjectFile(
              llvm::MemoryBuffer::getMemBufferCopy(image.object)))
        return describe(std::move(error));
    llvm::Expected<orc::ExecutorAddr> address = jit->lookup(image.entry);
    if (!address)
      return describe(address.takeError());
    code.kernels.push_back(address->toPtr<CpuCode::Kernel>());
  }
  plan.cpuCode = std::move(code);
  return {};
}
