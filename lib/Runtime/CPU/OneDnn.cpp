#include "OneDnn.h"

using namespace fusion;
using namespace fusion::cpu;
using Object = OneDnn::Object;

namespace {
/// The values of the library's enumerations, which its soname keeps fixed.
enum : int {
  CpuEngine = 1,
  InOrderStream = 1,
  Bf16 = 2,
  F32 = 3,
  UsersScratchpad = 1,
  ScratchpadQuery = 136,
  SourceArgument = 1,
  DestinationArgument = 17,
  WeightsArgument = 33,
  ScratchpadArgument = 80,
};

struct Argument {
  int role;
  void *memory;
};

using Destroy = int(void *);
} // namespace

/// Each returns a status unless it says otherwise. A `void *` is a handle.
struct OneDnn::Functions {
  const int *(*getVersion)();
  const char *(*describeStatus)(int);
  unsigned (*getInstructions)();
  int (*createEngine)(void **, int kind, size_t index);
  int (*createStream)(void **, void *engine, unsigned flags);
  int (*createMemory)(void **, void *layout, void *engine, void *data);
  size_t (*getLayoutBytes)(const void *layout);
  int (*createPostOps)(void **);
  int (*createAttributes)(void **);
  int (*setPostOps)(void *attributes, void *postOps);
  int (*setScratchpadMode)(void *attributes, int mode);
  void *(*queryLayout)(void *choice, int what, int index);
  int (*createPrimitive)(void **, void *choice);
  int (*execute)(void *primitive, void *stream, int count, const Argument *);
  int (*sgemm)(char, char, int64_t, int64_t, int64_t, float, const float *,
               int64_t, const float *, int64_t, float, float *, int64_t);
  Destroy *destroyStream, *destroyMemory, *destroyPostOps, *destroyAttributes,
      *destroyChoice, *destroyPrimitive;

  /// In version 2, descriptions are structs that the caller owns.
  struct {
    int (*initLayout)(void *layout, int rank, const int64_t *sizes, int type,
                      const int64_t *strides);
    int (*initMatmul)(void *matmul, void *a, void *b, void *bias, void *c);
    int (*choose)(void **, void *matmul, void *attributes, void *engine,
                  void *hint);
    int (*appendSum)(void *postOps, float scale);
  } v2;
  struct {
    int (*createLayout)(void **, int rank, const int64_t *sizes, int type,
                        const int64_t *strides);
    Destroy *destroyLayout;
    int (*choose)(void **, void *engine, void *a, void *b, void *bias, void *c,
                  void *attributes);
    int (*appendSum)(void *postOps, float scale, int32_t zeroPoint, int type);
  } v3;
};

Result<OneDnn> OneDnn::load() {
  Result<SharedLibrary> file = SharedLibrary::open(
      listCandidates({"libdnnl.so.3", "libdnnl.so.2"}, {getBundledFolder()}));
  if (!file)
    return makeError("cannot load oneDNN, which dots on the CPU need: {}",
                     file.error().message);
  auto all = std::make_shared<Functions>();
  Functions &f = *all;
  Status bound;
  auto bind = [&](const char *name, auto &function) {
    if (bound)
      bound = file->bind(fmt::format("dnnl_{}", name).c_str(), function);
  };
  bind("version", f.getVersion);
  FUSION_TRY(bound);
  OneDnn library;
  library.major = *f.getVersion();
  library.functions = all;

  bind("status2str", f.describeStatus);
  bind("get_effective_cpu_isa", f.getInstructions);
  bind("engine_create", f.createEngine);
  bind("stream_create", f.createStream);
  bind("stream_destroy", f.destroyStream);
  bind("memory_create", f.createMemory);
  bind("memory_destroy", f.destroyMemory);
  bind("memory_desc_get_size", f.getLayoutBytes);
  bind("post_ops_create", f.createPostOps);
  bind("post_ops_destroy", f.destroyPostOps);
  bind("primitive_attr_create", f.createAttributes);
  bind("primitive_attr_destroy", f.destroyAttributes);
  bind("primitive_attr_set_post_ops", f.setPostOps);
  bind("primitive_attr_set_scratchpad_mode", f.setScratchpadMode);
  bind("primitive_desc_query_md", f.queryLayout);
  bind("primitive_desc_destroy", f.destroyChoice);
  bind("primitive_create", f.createPrimitive);
  bind("primitive_destroy", f.destroyPrimitive);
  bind("primitive_execute", f.execute);
  bind("sgemm", f.sgemm);
  if (library.major == 2) {
    bind("memory_desc_init_by_strides", f.v2.initLayout);
    bind("matmul_desc_init", f.v2.initMatmul);
    bind("primitive_desc_create", f.v2.choose);
    bind("post_ops_append_sum", f.v2.appendSum);
  } else {
    bind("memory_desc_create_with_strides", f.v3.createLayout);
    bind("memory_desc_destroy", f.v3.destroyLayout);
    bind("matmul_primitive_desc_create", f.v3.choose);
    bind("post_ops_append_sum", f.v3.appendSum);
  }
  FUSION_TRY(bound);
  FUSION_TRY(library.check(f.createEngine(&library.engine, CpuEngine, 0)));
  return library;
}

const Result<OneDnn> &OneDnn::get() {
  // Executables may be destroyed as the process exits.
  static const auto &instance = *new Result<OneDnn>(load());
  return instance;
}

Status OneDnn::check(int status) const {
  if (status == 0)
    return {};
  return makeError("oneDNN failed: {}", functions->describeStatus(status));
}

bool OneDnn::hasBf16() const {
  constexpr unsigned avx512Bf16 = 0xe7;
  return (functions->getInstructions() & avx512Bf16) == avx512Bf16;
}

/// Room for any of version 2's descriptions, of which a matmul's has 2800
/// bytes.
static Object allocateDescription() {
  return std::make_shared<std::array<uint64_t, 512>>();
}

Result<Object> OneDnn::describe(const Layout &layout) const {
  const int64_t *sizes = layout.sizes.data(), *strides = layout.strides.data();
  int type = layout.isBf16 ? Bf16 : F32;
  if (major == 2) {
    Object owned = allocateDescription();
    FUSION_TRY(
        check(functions->v2.initLayout(owned.get(), 3, sizes, type, strides)));
    return owned;
  }
  void *created = nullptr;
  FUSION_TRY(
      check(functions->v3.createLayout(&created, 3, sizes, type, strides)));
  return Object(created, functions->v3.destroyLayout);
}

Result<Object> OneDnn::createAttributes(bool accumulates) const {
  const Functions &f = *functions;
  void *attributes = nullptr, *sum = nullptr;
  FUSION_TRY(check(f.createAttributes(&attributes)));
  Object owned(attributes, f.destroyAttributes);
  // With scratch memory of its own, a primitive serves one thread at a time.
  FUSION_TRY(check(f.setScratchpadMode(attributes, UsersScratchpad)));
  if (!accumulates)
    return owned;
  FUSION_TRY(check(f.createPostOps(&sum)));
  Object ownedSum(sum, f.destroyPostOps);
  FUSION_TRY(check(major == 2 ? f.v2.appendSum(sum, 1)
                              : f.v3.appendSum(sum, 1, 0, /*type=*/0)));
  FUSION_TRY(check(f.setPostOps(attributes, sum)));
  return owned;
}

Result<Object> OneDnn::chooseMatmul(const Matmul &matmul,
                                    void *attributes) const {
  const Functions &f = *functions;
  void *a = matmul.layouts[0].get(), *b = matmul.layouts[1].get();
  void *c = matmul.layouts[2].get(), *choice = nullptr;
  if (major == 2) {
    Object problem = allocateDescription();
    FUSION_TRY(check(f.v2.initMatmul(problem.get(), a, b, nullptr, c)));
    FUSION_TRY(check(
        f.v2.choose(&choice, problem.get(), attributes, engine, nullptr)));
  } else {
    FUSION_TRY(
        check(f.v3.choose(&choice, engine, a, b, nullptr, c, attributes)));
  }
  return Object(choice, f.destroyChoice);
}

auto OneDnn::withLayouts(Matmul matmul,
                         const std::array<Layout, 3> &layouts) const
    -> Result<Matmul> {
  for (size_t index = 0; index < layouts.size(); ++index) {
    Result<Object> layout = describe(layouts[index]);
    FUSION_TRY(layout);
    matmul.layouts[index] = *layout;
  }
  return matmul;
}

auto OneDnn::createMatmul(const std::array<Layout, 3> &layouts,
                          bool accumulates) const -> Result<Matmul> {
  const Functions &f = *functions;
  Result<Matmul> described = withLayouts({}, layouts);
  FUSION_TRY(described);
  Matmul matmul = *described;
  Result<Object> attributes = createAttributes(accumulates);
  FUSION_TRY(attributes);
  Result<Object> choice = chooseMatmul(matmul, attributes->get());
  FUSION_TRY(choice);
  void *scratch = f.queryLayout(choice->get(), ScratchpadQuery, /*index=*/0);
  matmul.layouts[3] = Object(*choice, scratch);
  matmul.scratchBytes = f.getLayoutBytes(scratch);
  void *primitive = nullptr;
  FUSION_TRY(check(f.createPrimitive(&primitive, choice->get())));
  matmul.primitive = Object(primitive, f.destroyPrimitive);
  return matmul;
}

Status OneDnn::run(const Matmul &matmul,
                   const std::array<void *, 4> &memory) const {
  using Owned = std::unique_ptr<void, Destroy *>;
  const Functions &f = *functions;
  std::array<Argument, 4> arguments = {{{SourceArgument},
                                        {WeightsArgument},
                                        {DestinationArgument},
                                        {ScratchpadArgument}}};
  std::array<std::optional<Owned>, 4> owners;
  for (size_t i = 0; i < arguments.size(); ++i) {
    FUSION_TRY(check(f.createMemory(
        &arguments[i].memory, matmul.layouts[i].get(), engine, memory[i])));
    owners[i].emplace(arguments[i].memory, f.destroyMemory);
  }
  void *stream = nullptr;
  FUSION_TRY(check(f.createStream(&stream, engine, InOrderStream)));
  Owned ownedStream(stream, f.destroyStream);
  return check(f.execute(matmul.primitive.get(), stream, arguments.size(),
                         arguments.data()));
}

Status OneDnn::sgemm(char transposeA, char transposeB, int64_t m, int64_t n,
                     int64_t k, const float *a, int64_t aStride, const float *b,
                     int64_t bStride, float beta, float *c,
                     int64_t cStride) const {
  return check(functions->sgemm(transposeA, transposeB, m, n, k, 1, a, aStride,
                                b, bStride, beta, c, cStride));
}
