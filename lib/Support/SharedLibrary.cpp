#include "fusion/Support/SharedLibrary.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

using namespace fusion;

Result<SharedLibrary>
SharedLibrary::open(const std::vector<std::string> &candidates) {
  std::vector<std::string> reasons;
  for (const std::string &candidate : candidates) {
    void *handle = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    link_map *map = nullptr;
    if (handle &&
        dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) == 0)
      return SharedLibrary(handle, map->l_name);
    reasons.emplace_back(dlerror());
  }
  return makeError("{}", fmt::join(reasons, "; "));
}

void *SharedLibrary::find(const char *name) const {
  return dlsym(handle, name);
}

std::string fusion::getBundledLibraryFolder() {
  std::error_code ignored;
  auto executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return executable.parent_path().parent_path() / "lib";
}
