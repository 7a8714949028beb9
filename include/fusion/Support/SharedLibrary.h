// Libraries that are loaded at run time, so that the tools start without them.

#ifndef FUSION_SUPPORT_SHAREDLIBRARY_H
#define FUSION_SUPPORT_SHAREDLIBRARY_H

#include "fusion/Support/Result.h"

#include <string>
#include <vector>

namespace fusion {

/// A library stays loaded until the process ends: NVIDIA's start threads and
/// register exit handlers that would outlive their code.
class SharedLibrary {
public:
  /// Where the library's own calls look first: in the process, as usual, or in
  /// the library and those that it needs.
  enum class Lookup { ProcessFirst, LibraryFirst };

  /// Loads the first of `candidates` that can be loaded. Each is a path, or a
  /// name for the system's search. The error says why each one failed.
  static Result<SharedLibrary> open(const std::vector<std::string> &candidates,
                                    Lookup lookup = Lookup::ProcessFirst);

  /// The file that was loaded.
  const std::string &getPath() const { return path; }

  /// Points `function` at the symbol `name`.
  template <typename Function>
  Status bind(const char *name, Function *&function) const {
    function = reinterpret_cast<Function *>(find(name));
    if (!function)
      return makeError("{} has no symbol {}", path, name);
    return {};
  }

private:
  SharedLibrary(void *handle, std::string path)
      : handle(handle), path(std::move(path)) {}
  void *find(const char *name) const;

  void *handle;
  std::string path;
};

/// The folder of the shared library that this code is in; or, in an executable,
/// the `lib` folder beside the one that holds it.
std::string getOwnFolder();

/// Where a wheel has the libraries that it brings along.
inline std::string getBundledFolder() { return getOwnFolder() + "/fusion"; }

/// Has `listCandidates` look in `folder`, after those that it knows.
void addLibraryFolder(const std::string &folder);

/// The files that have one of `names`, the best first: in the folders of
/// `$FUSION_LIBRARY_PATH`, the added ones, `before`, the system's search and
/// then `after`.
std::vector<std::string>
listCandidates(const std::vector<std::string> &names,
               const std::vector<std::string> &before,
               const std::vector<std::string> &after = {});

} // namespace fusion

#endif // FUSION_SUPPORT_SHAREDLIBRARY_H
