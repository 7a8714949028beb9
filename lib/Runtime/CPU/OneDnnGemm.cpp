#include "Gemm.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <array>

using namespace fusion;
using namespace fusion::cpu;

static_assert(DNNL_VERSION_MAJOR == 2, "oneDNN 3 describes primitives anew");

#define FUSION_DNNL_FUNCTIONS(X)                                               \
  X(dnnl_engine_create)                                                        \
  X(dnnl_get_effective_cpu_isa)                                                \
  X(dnnl_matmul_desc_init)                                                     \
  X(dnnl_memory_create)                                                        \
  X(dnnl_memory_desc_get_size)                                                 \
  X(dnnl_memory_desc_init_by_strides)                                          \
  X(dnnl_memory_destroy)                                                       \
  X(dnnl_post_ops_append_sum)                                                  \
  X(dnnl_post_ops_create)                                                      \
  X(dnnl_post_ops_destroy)                                                     \
  X(dnnl_primitive_attr_create)                                                \
  X(dnnl_primitive_attr_destroy)                                               \
  X(dnnl_primitive_attr_set_post_ops)                                          \
  X(dnnl_primitive_attr_set_scratchpad_mode)                                   \
  X(dnnl_primitive_create)                                                     \
  X(dnnl_primitive_desc_create)                                                \
  X(dnnl_primitive_desc_destroy)                                               \
  X(dnnl_primitive_desc_query_md)                                              \
  X(dnnl_primitive_destroy)                                                    \
  X(dnnl_primitive_execute)                                                    \
  X(dnnl_sgemm)                                                                \
  X(dnnl_status2str)                                                           \
  X(dnnl_stream_create)                                                        \
  X(dnnl_stream_destroy)

namespace {
/// The library and its engine, which last as long as the process.
struct OneDnn {
  static const Result<OneDnn> &get();

  Status check(dnnl_status_t status) const {
    if (status == dnnl_success)
      return {};
    return makeError("oneDNN failed: {}", dnnl_status2str(status));
  }
  /// Without these instructions, oneDNN is slower in bf16 or refuses it.
  bool hasBf16() const {
    constexpr unsigned needed = dnnl_cpu_isa_avx512_core_bf16;
    return (dnnl_get_effective_cpu_isa() & needed) == needed;
  }

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define FUSION_DECLARE(name) decltype(::name) *name = nullptr;
  FUSION_DNNL_FUNCTIONS(FUSION_DECLARE)
  // NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
  dnnl_engine_t engine = nullptr;
};

/// One of the library's objects, which a call fills in.
template <typename Object>
struct Handle {
  explicit Handle(dnnl_status_t (*destroy)(Object *)) : destroy(destroy) {}
  Handle(const Handle &) = delete;
  ~Handle() {
    if (object)
      destroy(object);
  }
  operator Object *() const { return object; }

  Object *object = nullptr;
  dnnl_status_t (*destroy)(Object *);
};

class PrimitiveGemm : public Gemm {
public:
  explicit PrimitiveGemm(const OneDnn &library)
      : library(library), primitive(library.dnnl_primitive_destroy) {}

  Status create(const GemmShape &shape);
  uint64_t getScratchBytes() const override {
    return library.dnnl_memory_desc_get_size(&layouts.back());
  }
  Status run(const void *a, const void *b, void *result,
             void *scratch) const override;

private:
  const OneDnn &library;
  /// Of `run`'s parameters.
  std::array<dnnl_memory_desc_t, 4> layouts{};
  Handle<dnnl_primitive> primitive;
};

/// Multiplies bf16 operands in f32, some of their depth at a time.
class WideningGemm : public Gemm {
public:
  WideningGemm(const OneDnn &library, const GemmShape &shape)
      : library(library), s(shape), depth(std::min<int64_t>(shape.k, 512)) {}

  uint64_t getScratchBytes() const override {
    return (s.m + s.n) * depth * sizeof(float);
  }
  Status run(const void *a, const void *b, void *result,
             void *scratch) const override;

private:
  const OneDnn &library;
  GemmShape s;
  int64_t depth;
};
} // namespace

const Result<OneDnn> &OneDnn::get() {
  static const Result<OneDnn> loaded = []() -> Result<OneDnn> {
    Result<SharedLibrary> file = SharedLibrary::open({"libdnnl.so.2"});
    if (!file)
      return makeError("cannot load oneDNN: {}", file.error().message);
    OneDnn library;
#define FUSION_BIND(name) FUSION_TRY(file->bind(#name, library.name));
    FUSION_DNNL_FUNCTIONS(FUSION_BIND)
    FUSION_TRY(library.check(
        library.dnnl_engine_create(&library.engine, dnnl_cpu, /*index=*/0)));
    return library;
  }();
  return loaded;
}

#define FUSION_DNNL_TRY(call) FUSION_TRY(library.check(library.call))

Status PrimitiveGemm::create(const GemmShape &s) {
  auto describe = [&](int index, int64_t rows, int64_t columns,
                      const Matmul::Operand &matrix, bool isRowMajor) {
    dnnl_dims_t sizes = {s.batch, rows, columns};
    dnnl_dims_t strides = {matrix.batchStride, isRowMajor ? matrix.stride : 1,
                           isRowMajor ? 1 : matrix.stride};
    // Its fastest kernels want even an axis of one to be dense.
    if (s.batch == 1)
      strides[0] = (isRowMajor ? rows : columns) * matrix.stride;
    return library.check(library.dnnl_memory_desc_init_by_strides(
        &layouts[index], 3, sizes,
        matrix.type == ElementType::BF16 ? dnnl_bf16 : dnnl_f32, strides));
  };
  FUSION_TRY(describe(0, s.m, s.k, s.a, s.a.isKMajor));
  FUSION_TRY(describe(1, s.k, s.n, s.b, !s.b.isKMajor));
  FUSION_TRY(describe(2, s.m, s.n,
                      {.stride = s.stride, .batchStride = s.batchStride},
                      /*isRowMajor=*/true));
  dnnl_matmul_desc_t matmul;
  FUSION_DNNL_TRY(dnnl_matmul_desc_init(&matmul, &layouts[0], &layouts[1],
                                        /*bias_desc=*/nullptr, &layouts[2]));

  // With scratch memory of its own, a primitive serves one thread at a time.
  Handle attributes(library.dnnl_primitive_attr_destroy);
  FUSION_DNNL_TRY(dnnl_primitive_attr_create(&attributes.object));
  FUSION_DNNL_TRY(dnnl_primitive_attr_set_scratchpad_mode(
      attributes, dnnl_scratchpad_mode_user));
  if (s.accumulates) {
    Handle sum(library.dnnl_post_ops_destroy);
    FUSION_DNNL_TRY(dnnl_post_ops_create(&sum.object));
    FUSION_DNNL_TRY(dnnl_post_ops_append_sum(sum, 1));
    FUSION_DNNL_TRY(dnnl_primitive_attr_set_post_ops(attributes, sum));
  }

  SerialScope serial;
  Handle choice(library.dnnl_primitive_desc_destroy);
  FUSION_DNNL_TRY(dnnl_primitive_desc_create(
      &choice.object, &matmul, attributes, library.engine, nullptr));
  layouts[3] = *library.dnnl_primitive_desc_query_md(
      choice, dnnl_query_scratchpad_md, /*index=*/0);
  FUSION_DNNL_TRY(dnnl_primitive_create(&primitive.object, choice));
  return {};
}

Status PrimitiveGemm::run(const void *a, const void *b, void *result,
                          void *scratch) const {
  std::array addresses = {const_cast<void *>(a), const_cast<void *>(b), result,
                          scratch};
  std::array<dnnl_exec_arg_t, 4> arguments = {{{DNNL_ARG_SRC},
                                               {DNNL_ARG_WEIGHTS},
                                               {DNNL_ARG_DST},
                                               {DNNL_ARG_SCRATCHPAD}}};
  std::array<std::optional<Handle<dnnl_memory>>, 4> memories;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Handle<dnnl_memory> &memory =
        memories[i].emplace(library.dnnl_memory_destroy);
    FUSION_DNNL_TRY(dnnl_memory_create(&memory.object, &layouts[i],
                                       library.engine, addresses[i]));
    arguments[i].memory = memory;
  }
  Handle stream(library.dnnl_stream_destroy);
  FUSION_DNNL_TRY(
      dnnl_stream_create(&stream.object, library.engine, dnnl_stream_in_order));
  SerialScope serial;
  return library.check(library.dnnl_primitive_execute(
      primitive, stream, arguments.size(), arguments.data()));
}

/// Widens `size` by `depth` elements of a matrix, from depth `first` on, into a
/// dense one of the same order. Returns its stride.
static int64_t widen(const uint16_t *from, const Matmul::Operand &layout,
                     int64_t size, int64_t first, int64_t depth, float *to) {
  int64_t lines = layout.isKMajor ? size : depth;
  int64_t length = layout.isKMajor ? depth : size;
  from += layout.isKMajor ? first : first * layout.stride;
  for (int64_t line = 0; line < lines; ++line)
    std::transform(from + line * layout.stride,
                   from + line * layout.stride + length, to + line * length,
                   widenBf16);
  return length;
}

Status WideningGemm::run(const void *a, const void *b, void *result,
                         void *scratch) const {
  auto *wideA = static_cast<float *>(scratch);
  float *wideB = wideA + s.m * depth;
  SerialScope serial;
  for (int64_t i = 0; i < s.batch; ++i) {
    for (int64_t first = 0; first < s.k; first += depth) {
      int64_t k = std::min(depth, s.k - first);
      int64_t aStride =
          widen(static_cast<const uint16_t *>(a) + i * s.a.batchStride, s.a,
                s.m, first, k, wideA);
      int64_t bStride =
          widen(static_cast<const uint16_t *>(b) + i * s.b.batchStride, s.b,
                s.n, first, k, wideB);
      FUSION_DNNL_TRY(dnnl_sgemm(
          s.a.isKMajor ? 'N' : 'T', s.b.isKMajor ? 'T' : 'N', s.m, s.n, k, 1,
          wideA, aStride, wideB, bStride, s.accumulates || first > 0,
          static_cast<float *>(result) + i * s.batchStride, s.stride));
    }
  }
  return {};
}

Result<std::shared_ptr<const Gemm>>
cpu::createOneDnnGemm(const GemmShape &shape) {
  const Result<OneDnn> &library = OneDnn::get();
  FUSION_TRY(library);
  if (shape.a.type == ElementType::BF16 && !library->hasBf16())
    return std::make_shared<WideningGemm>(*library, shape);
  auto gemm = std::make_shared<PrimitiveGemm>(*library);
  FUSION_TRY(gemm->create(shape));
  return gemm;
}
