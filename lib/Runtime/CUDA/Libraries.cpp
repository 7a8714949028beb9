#include "Libraries.h"

using namespace fusion;
using namespace fusion::cuda;

Result<SharedLibrary> Libraries::open(ToolkitLibrary library) const {
  if (context->driver->isSimulator())
    return context->driver->getFile();
  return openToolkitLibrary(library, context->driver->getVersion());
}

Preparation Libraries::prepare(const Problem &problem, uint64_t scratchBytes) {
  std::pair key(problem, scratchBytes);
  if (auto found = prepared.find(key); found != prepared.end())
    return found->second;
  Preparation fresh = std::visit(
      [&](const auto &kind) { return prepareNew(kind, scratchBytes); },
      problem);
  prepared.emplace(key, fresh);
  return fresh;
}
