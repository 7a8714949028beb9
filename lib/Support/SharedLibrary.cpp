#include "fusion/Support/SharedLibrary.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <array>
#include <climits>
#include <filesystem>

using namespace fusion;

/// With jemalloc or a sanitizer in the process, a library that finds libc's
/// `free` first would give it memory that came from the other `malloc`.
static bool isAllocatorReplaced() {
  // A program that takes `free`'s address may have a stub of its own for it.
  const char *name = "posix_memalign";
  void *libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
  return !libc || dlsym(libc, name) != dlsym(RTLD_DEFAULT, name);
}

Result<SharedLibrary>
SharedLibrary::open(const std::vector<std::string> &candidates, Lookup lookup) {
  int flags = RTLD_NOW | RTLD_LOCAL;
  if (lookup == Lookup::LibraryFirst && !isAllocatorReplaced())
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
  static const char anchor = 0;
  Dl_info symbol{};
  link_map *map = nullptr;
  // Unlike the library's name, its origin survives a change of directory.
  std::array<char, PATH_MAX> origin{};
  if (dladdr1(&anchor, &symbol, reinterpret_cast<void **>(&map),
              RTLD_DL_LINKMAP) &&
      *map->l_name && dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0)
    return origin.data();
  std::error_code ignored;
  auto executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return executable.parent_path().parent_path() / "lib";
}
