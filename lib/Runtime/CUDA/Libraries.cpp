#include "Libraries.h"

using namespace fusion;
using namespace fusion::cuda;

Result<SharedLibrary> Libraries::open(ToolkitLibrary library) const {
  if (context->driver->isSimulator())
    return context->driver->getFile();
  return openToolkitLibrary(library, context->driver->getVersion());
}

Preparation Libraries::prepare(const LibraryCall &call, uint64_t scratchBytes) {
  bool isSized = !call.sized.empty();
  std::tuple key(call.problem, scratchBytes, isSized);
  if (auto found = prepared.find(key); found != prepared.end())
    return found->second;
  Preparation fresh = std::visit(
      [&](const auto &kind) { return prepareNew(kind, scratchBytes, isSized); },
      call.problem);
  prepared.emplace(key, fresh);
  return fresh;
}
