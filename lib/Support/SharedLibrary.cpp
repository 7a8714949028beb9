#include "fusion/Support/SharedLibrary.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <mutex>
#include <sstream>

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

std::string fusion::getOwnFolder() {
  static const char anchor = 0;
  Dl_info symbol{};
  link_map *map = nullptr;
  // Unlike the library's name, its origin survives a change of directory.
  std::array<char, PATH_MAX> origin{};
  std::error_code ignored;
  if (dladdr1(&anchor, &symbol, reinterpret_cast<void **>(&map),
              RTLD_DL_LINKMAP) &&
      *map->l_name && dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0)
    return std::filesystem::weakly_canonical(origin.data(), ignored);
  auto executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return executable.parent_path().parent_path() / "lib";
}

static std::mutex addedMutex;
static std::vector<std::string> addedFolders;

void fusion::addLibraryFolder(const std::string &folder) {
  std::scoped_lock lock(addedMutex);
  if (std::ranges::count(addedFolders, folder) == 0)
    addedFolders.push_back(folder);
}

std::vector<std::string>
fusion::listCandidates(const std::vector<std::string> &names,
                       const std::vector<std::string> &before,
                       const std::vector<std::string> &after) {
  std::vector<std::string> candidates;
  auto lookIn = [&](const std::filesystem::path &folder) {
    std::error_code ignored;
    for (const std::string &name : names)
      if (!folder.empty() && std::filesystem::exists(folder / name, ignored))
        candidates.push_back(folder / name);
  };
  const char *variable = secure_getenv("FUSION_LIBRARY_PATH");
  std::istringstream chosen(variable ? variable : "");
  for (std::string folder; std::getline(chosen, folder, ':');)
    lookIn(folder);
  std::scoped_lock lock(addedMutex);
  std::ranges::for_each(addedFolders, lookIn);
  std::ranges::for_each(before, lookIn);
  candidates.insert(candidates.end(), names.begin(), names.end());
  std::ranges::for_each(after, lookIn);
  return candidates;
}
