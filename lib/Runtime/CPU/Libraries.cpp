#include "Libraries.h"

using namespace fusion;
using namespace fusion::cpu;

Preparation Libraries::prepare(const LibraryCall &call) {
  bool isSized = !call.sized.empty();
  auto [entry, isNew] = prepared.try_emplace({call.problem, isSized}, nullptr);
  if (isNew)
    entry->second =
        std::visit([&](const auto &kind) { return prepareNew(kind, isSized); },
                   call.problem);
  return entry->second;
}

Result<std::byte *> cpu::getThreadScratch(uint64_t bytes) {
  thread_local std::optional<Tensor> memory;
  if (!memory || memory->getBytes().size() < bytes) {
    memory.reset();
    Result<Tensor> larger = Tensor::create({ElementType::I8, {int64_t(bytes)}});
    FUSION_TRY(larger);
    memory = std::move(*larger);
  }
  return memory->getBytes().data();
}
