#include "fusion/Support/SharedLibrary.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

using namespace fusion;

Result<SharedLibrary>
SharedLibrary::open(const std::vector<std::string> &candidates, Lookup lookup) {
  int flags = RTLD_NOW | RTLD_LOCAL;
  // The sanitizers end a process that asks for this.
  if (lookup == Lookup::LibraryFirst &&
      !dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace"))
    flags |= RTLD_DEEPBIND;
  std::vector<std::string> reasons;
  for (const std::string &candidate : candidates) {
    void *handle = dlopen(candidate.c_str(), flags);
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
