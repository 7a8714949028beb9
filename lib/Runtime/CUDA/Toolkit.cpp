#include "fusion/Runtime/CUDA/Toolkit.h"

#include <cstdlib>
#include <filesystem>

using namespace fusion;
namespace fs = std::filesystem;

Result<SharedLibrary> cuda::openToolkitLibrary(const std::string &name) {
  std::vector<std::string> candidates = {name};
#ifdef FUSION_CUDA_LIBRARY_DIR
  candidates.push_back(fs::path(FUSION_CUDA_LIBRARY_DIR) / name);
#endif
  for (const char *root :
       {static_cast<const char *>(std::getenv("CUDA_HOME")), "/usr/local/cuda"})
    if (root && *root)
      for (const char *folder : {"lib64", "lib"})
        candidates.push_back(fs::path(root) / folder / name);
  Result<SharedLibrary> library = SharedLibrary::open(candidates);
  if (!library)
    return makeError("cannot load {}; set CUDA_HOME to a folder that has it in "
                     "lib/ or lib64/ ({})",
                     name, library.error().message);
  return library;
}
