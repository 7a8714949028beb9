#include "fusion/Jit/KernelCompiler.h"

#include "CpuCompiler.h"
#include "DiskCache.h"
#include "Nvrtc.h"

#include "fusion/Support/Stack.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdlib>
#include <future>
#include <map>
#include <mutex>

using namespace fusion;
using llvm::StringRef;

KernelCacheOptions KernelCacheOptions::getDefault() {
  KernelCacheOptions options;
  llvm::SmallString<128> userCache;
  if (const char *folder = std::getenv("FUSION_CACHE_DIR"); folder && *folder)
    options.folder = folder;
  else if (llvm::sys::path::cache_directory(userCache) && !userCache.empty())
    options.folder = (userCache + "/fusion").str();
  options.warn = [](const std::string &message) {
    llvm::errs() << "warning: " << message << "\n";
  };
  return options;
}

/// The number just before `unit`, as in `Used 12 registers`, or 0.
static int findAmount(StringRef text, StringRef unit) {
  size_t end = text.find(unit);
  if (end == StringRef::npos)
    return 0;
  StringRef before = text.take_front(end);
  int amount = 0;
  llvm::to_integer(before.drop_front(before.rtrim("0123456789").size()), amount,
                   10);
  return amount;
}

static Result<KernelImage> createImage(const std::string &entry,
                                       const CacheEntry &parts) {
  NvrtcOutput output{parts[0], parts[1], parts[2]};
  StringRef marker = "Compiling entry function '";
  StringRef section =
      StringRef(output.log).split((marker + entry + "'").str()).second;
  if (section.empty() && !entry.empty())
    return makeError("the CUDA text has no kernel named {}", entry);
  section = section.split(marker).first;
  KernelImage image{entry, output.ptx, output.cubin};
  image.registers = findAmount(section, " registers");
  image.spillBytes = findAmount(section, " bytes spill stores");
  image.stackBytes = findAmount(section, " bytes stack frame");
  image.sharedBytes = findAmount(section, " bytes smem");
  return image;
}

struct KernelCompiler::State {
  using Pending = std::shared_future<Result<CacheEntry>>;

  State(KernelCacheOptions options, std::function<bool()> isCancelled)
      : disk(std::move(options)), isCancelled(std::move(isCancelled)) {}

  /// Starts on the entry for `key`, unless this or another thread already has.
  Pending request(const std::string &key,
                  const std::function<Result<CacheEntry>()> &compile) {
    std::scoped_lock lock(mutex);
    auto [entry, isNew] = memory.try_emplace(key);
    if (isNew)
      entry->second = pool.async([=, this]() -> Result<CacheEntry> {
        if (std::optional<CacheEntry> cached = disk.load(key))
          return std::move(*cached);
        Result<CacheEntry> output = Error{"it was cancelled"};
        if (!isCancelled())
          withStack(compileStackBytes, [&] { output = compile(); });
        if (output)
          disk.store(key, *output);
        return output;
      });
    return entry->second;
  }

  DiskCache disk;
  std::function<bool()> isCancelled;
  std::mutex mutex;
  std::map<std::string, Pending> memory;
  std::atomic<int> compilations = 0;
  std::atomic<int> cpuCompilations = 0;
  std::atomic<int64_t> microseconds = 0;
  /// Last, so that it waits for its tasks while what they use still exists.
  llvm::DefaultThreadPool pool;
};

KernelCompiler::KernelCompiler(KernelCacheOptions options,
                               std::function<bool()> isCancelled)
    : state(std::make_unique<State>(std::move(options),
                                    std::move(isCancelled))) {}

KernelCompiler::~KernelCompiler() = default;

Result<std::string> KernelCompiler::getNvrtcVersion() {
  FUSION_TRY(Nvrtc::get());
  return Nvrtc::get()->getVersion();
}

std::optional<std::string>
KernelCompiler::recall(llvm::ArrayRef<StringRef> key) const {
  std::optional<CacheEntry> entry = state->disk.load(computeDigest(key));
  if (!entry || entry->size() != 1)
    return std::nullopt;
  return entry->front();
}

void KernelCompiler::remember(llvm::ArrayRef<StringRef> key,
                              const std::string &text) {
  state->disk.store(computeDigest(key), {text});
}

bool KernelCompiler::isCancelled() const { return state->isCancelled(); }

int KernelCompiler::getCompilationCount() const { return state->compilations; }

int KernelCompiler::getCpuCompilationCount() const {
  return state->cpuCompilations;
}

double KernelCompiler::getCompilationMs() const {
  return state->microseconds / 1e3;
}

Result<std::vector<KernelImage>>
KernelCompiler::compile(const std::vector<KernelSource> &sources,
                        int architecture) {
  std::vector<KernelImage> images;
  if (sources.empty())
    return images;
  const Result<Nvrtc> &nvrtc = Nvrtc::get();
  FUSION_TRY(nvrtc);

  int compilationsBefore = state->compilations;
  auto request = [&](const KernelSource &source,
                     const std::vector<std::string> &options) {
    return state->request(
        computeDigest(
            {nvrtc->getVersion(), llvm::join(options, " "), source.text}),
        [&state = *state, &nvrtc, options,
         text = source.text]() -> Result<CacheEntry> {
          ++state.compilations;
          auto start = std::chrono::steady_clock::now();
          Result<NvrtcOutput> output =
              nvrtc->compile(text, options, state.isCancelled);
          state.microseconds += (std::chrono::steady_clock::now() - start) /
                                std::chrono::microseconds(1);
          FUSION_TRY(output);
          return CacheEntry{output->ptx, output->cubin, output->log};
        });
  };
  std::vector<State::Pending> outputs, portables;
  auto familyOptions = nvrtc->getFamilyOptions(architecture);
  for (const KernelSource &source : sources) {
    portables.push_back(request(source, nvrtc->getOptions(architecture)));
    bool usesFamily =
        familyOptions &&
        llvm::StringRef(source.text).contains("__CUDA_ARCH_FAMILY_SPECIFIC__");
    outputs.push_back(usesFamily ? request(source, *familyOptions)
                                 : portables.back());
  }

  for (auto [source, pending, portable] :
       llvm::zip_equal(sources, outputs, portables)) {
    const Result<CacheEntry> &output =
        portable.get() ? pending.get() : portable.get();
    if (!output)
      return makeError("cannot compile kernel {} for sm_{}: {}", source.entry,
                       architecture, output.error().message);
    Result<KernelImage> image = createImage(source.entry, *output);
    FUSION_TRY(image);
    if (const std::string &ptx = portable.get()->front(); ptx != image->ptx)
      image->portablePtx = ptx;
    images.push_back(std::move(*image));
  }
  if (state->compilations != compilationsBefore)
    state->disk.prune();
  return images;
}

Result<std::vector<KernelImage>>
KernelCompiler::compileForCpu(const std::vector<KernelSource> &sources,
                              const CpuProcessor &processor) {
  int compilationsBefore = state->cpuCompilations;
  std::string version = getCpuCompilerVersion();
  std::vector<KernelImage> images;
  std::vector<State::Pending> outputs;
  for (const KernelSource &source : sources) {
    std::string key = computeDigest(
        {version, processor.name, processor.features, source.text});
    std::string entry = images.emplace_back().entry = "fusion_" + key;
    outputs.push_back(state->request(
        key, [=, &count = state->cpuCompilations]() -> Result<CacheEntry> {
          ++count;
          Result<std::string> object =
              compileToObject(source.text, entry, processor);
          FUSION_TRY(object);
          return CacheEntry{*object};
        }));
  }

  for (auto [source, pending, image] :
       llvm::zip_equal(sources, outputs, images)) {
    const Result<CacheEntry> &output = pending.get();
    if (!output)
      return makeError("cannot compile kernel {} for {}: {}", source.entry,
                       processor.name, output.error().message);
    image.object = output->front();
  }
  if (state->cpuCompilations != compilationsBefore)
    state->disk.prune();
  return images;
}
