#include "Libraries.h"

using namespace fusion;
using namespace fusion::cpu;

Preparation Libraries::prepare(const Problem &problem, uint64_t scratchBytes) {
  auto [entry, isNew] = prepared.try_emplace({problem, scratchBytes}, nullptr);
  if (isNew)
    entry->second = std::visit(
        [&](const auto &kind) { return prepareNew(kind, scratchBytes); },
        problem);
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
