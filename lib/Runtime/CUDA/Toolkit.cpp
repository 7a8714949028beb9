#include "fusion/Runtime/CUDA/Toolkit.h"

#include "fusion/Runtime/Device.h"

#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>

using namespace fusion;
using namespace fusion::cuda;
namespace fs = std::filesystem;

namespace {
struct Release {
  int version;
  int firstDriver;
  /// For each `ToolkitLibrary`.
  std::array<const char *, 4> files;
};
} // namespace

static constexpr Release releases[] = {
    {13000,
     580,
     {"libnvrtc.so.13", "libcublasLt.so.13", "libcublas.so.13",
      "libcusolver.so.12"}},
    {12000,
     525,
     {"libnvrtc.so.12", "libcublasLt.so.12", "libcublas.so.12",
      "libcusolver.so.11"}}};

int cuda::findDriverVersion() {
  Result<SharedLibrary> driver = SharedLibrary::open({GpuOptions().driver});
  decltype(::cuDriverGetVersion) *query = nullptr;
  int version = 0;
  if (driver && driver->bind("cuDriverGetVersion", query))
    query(&version);
  return version;
}

int cuda::findCompilerVersion(std::string_view ptx) {
  constexpr std::string_view marker = "compilation tools, release ";
  size_t start = ptx.find(marker);
  int major = 0, minor = 0;
  if (start == ptx.npos)
    return 0;
  const char *end = ptx.data() + ptx.size();
  const char *dot =
      std::from_chars(ptx.data() + start + marker.size(), end, major).ptr;
  if (dot != end)
    std::from_chars(dot + 1, end, minor);
  return 1000 * major + 10 * minor;
}

static std::string spell(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

Status cuda::checkDriver(int driverVersion, int needed, std::string_view what) {
  if (driverVersion >= needed)
    return {};
  std::string number;
  for (const Release &release : releases)
    if (release.version == needed)
      number = fmt::format(" ({} or later)", release.firstDriver);
  return makeError("{} needs NVIDIA's driver for {}{}, but this one is for {}",
                   what, spell(needed), number, spell(driverVersion));
}

static std::vector<std::string> listToolkitFolders() {
  std::vector<std::string> folders;
  // In the wheel, our own folder is site-packages/fusion/lib.
  std::error_code ignored;
  for (const fs::directory_entry &package :
       fs::directory_iterator(getOwnFolder() + "/../../nvidia", ignored))
    folders.push_back(package.path() / "lib");
#ifdef FUSION_CUDA_LIBRARY_DIR
  folders.emplace_back(FUSION_CUDA_LIBRARY_DIR);
#endif
  for (const char *root :
       {static_cast<const char *>(std::getenv("CUDA_HOME")), "/usr/local/cuda"})
    if (root && *root)
      for (const char *folder : {"lib64", "lib"})
        folders.push_back(fs::path(root) / folder);
  return folders;
}

Result<SharedLibrary> cuda::openToolkitLibrary(ToolkitLibrary library,
                                               int driverVersion) {
  std::vector<std::string> names;
  std::string excluded;
  for (const Release &release : releases) {
    const char *name = release.files[static_cast<size_t>(library)];
    Status runs = checkDriver(driverVersion, release.version, name);
    if (runs || driverVersion == 0)
      names.emplace_back(name);
    else
      excluded += "; " + runs.error().message;
  }
  Result<SharedLibrary> file =
      SharedLibrary::open(listCandidates(names, {}, listToolkitFolders()));
  if (!file)
    return makeError("cannot load {}; install fusion-compiler[cu{}] with pip, "
                     "or set CUDA_HOME to a folder that has it in lib/ or "
                     "lib64/ ({}{})",
                     fmt::join(names, " or "), excluded.empty() ? 13 : 12,
                     file.error().message, excluded);
  return file;
}
