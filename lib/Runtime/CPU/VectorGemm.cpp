// One row times a matrix, as each token of a language model takes. It reads the
// matrix once, where it lies; the libraries pack it or widen it first.

#include "Gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace fusion;
using namespace fusion::cpu;

static constexpr int64_t laneCount = 8;
/// So many of the matrix's lines are read side by side.
static constexpr int64_t lineCount = 8;

using Floats = float __attribute__((vector_size(laneCount * sizeof(float))));
using Words = uint32_t __attribute__((vector_size(laneCount * sizeof(float))));

static float widen(float x) { return x; }
static float widen(uint16_t x) { return widenBf16(x); }

namespace {
/// Two vectors of elements. Those of bf16 are the even ones and the odd ones.
struct Pair {
  template <typename T>
  [[gnu::always_inline]] explicit Pair(const T *from) {
    if constexpr (std::is_same_v<T, float>) {
      std::memcpy(&first, from, sizeof(first));
      std::memcpy(&second, from + laneCount, sizeof(second));
    } else {
      Words words;
      std::memcpy(&words, from, sizeof(words));
      first = reinterpret_cast<Floats>(words << 16);
      second = reinterpret_cast<Floats>(words & 0xffff0000);
    }
  }

  /// Where element `index` of a line of `length` lies among its pairs.
  template <typename T>
  static int64_t place(int64_t index, int64_t length) {
    int64_t within = index % size;
    if (std::is_same_v<T, float> || index - within + size > length)
      return index;
    return index - within + within % 2 * laneCount + within / 2;
  }

  static constexpr int64_t size = 2 * laneCount;
  Floats first, second;
};
} // namespace

/// Each of `Lines` results is the sum along a line. `row` is placed as pairs.
template <int64_t Lines, typename T>
[[gnu::always_inline]] static inline void
sumLines(const GemmShape &s, const float *row, const T *lines, float *results) {
  std::array<std::array<Floats, 2>, Lines> sums{};
  int64_t k = 0;
  for (; k + Pair::size <= s.k; k += Pair::size) {
    Pair factors(row + k);
#pragma GCC unroll 8
    for (int64_t i = 0; i < Lines; ++i) {
      const T *next = lines + i * s.b.stride + k;
      __builtin_prefetch(next + Lines * s.b.stride);
      Pair terms(next);
      sums[i][0] += factors.first * terms.first;
      sums[i][1] += factors.second * terms.second;
    }
  }
  for (int64_t i = 0; i < Lines; ++i) {
    Floats lanes = sums[i][0] + sums[i][1];
    float total = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
                  ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    for (int64_t rest = k; rest < s.k; ++rest)
      total += row[rest] * widen(lines[i * s.b.stride + rest]);
    results[i] = s.accumulates ? results[i] + total : total;
  }
}

/// Adds `Lines` lines, each times its factor, to `sums`, which are placed as
/// pairs.
template <int64_t Lines, typename T>
[[gnu::always_inline]] static inline void
addLines(const GemmShape &s, const float *factors, const T *lines,
         float *sums) {
  int64_t n = 0;
  for (; n + Pair::size <= s.n; n += Pair::size) {
    std::array<Floats, 2> terms{};
#pragma GCC unroll 8
    for (int64_t i = 0; i < Lines; ++i) {
      const T *next = lines + i * s.b.stride + n;
      __builtin_prefetch(next + Lines * s.b.stride);
      Pair line(next);
      terms[0] += factors[i] * line.first;
      terms[1] += factors[i] * line.second;
    }
    Pair before(sums + n);
    terms = {before.first + terms[0], before.second + terms[1]};
    std::memcpy(sums + n, terms.data(), sizeof(terms));
  }
  for (; n < s.n; ++n) {
    float term = 0;
    for (int64_t i = 0; i < Lines; ++i)
      term += factors[i] * widen(lines[i * s.b.stride + n]);
    sums[n] += term;
  }
}

template <typename T>
[[gnu::always_inline]] static inline void
multiply(const GemmShape &s, const T *a, const T *b, float *result,
         float *scratch) {
  for (int64_t k = 0; k < s.k; ++k)
    scratch[s.b.isKMajor ? Pair::place<T>(k, s.k) : k] =
        widen(a[s.a.isKMajor ? k : k * s.a.stride]);

  int64_t line = 0;
  if (s.b.isKMajor) {
    for (; line + lineCount <= s.n; line += lineCount)
      sumLines<lineCount>(s, scratch, b + line * s.b.stride, result + line);
    for (; line < s.n; ++line)
      sumLines<1>(s, scratch, b + line * s.b.stride, result + line);
    return;
  }
  float *sums = scratch + s.k;
  std::fill_n(sums, s.n, 0);
  for (; line + lineCount <= s.k; line += lineCount)
    addLines<lineCount>(s, scratch + line, b + line * s.b.stride, sums);
  for (; line < s.k; ++line)
    addLines<1>(s, scratch + line, b + line * s.b.stride, sums);
  for (int64_t n = 0; n < s.n; ++n)
    result[n] = sums[Pair::place<T>(n, s.n)] + (s.accumulates ? result[n] : 0);
}

[[gnu::always_inline]] static inline void
multiplyBatch(const GemmShape &s, const void *a, const void *b, float *result,
              float *scratch) {
  for (int64_t i = 0; i < s.batch; ++i, result += s.batchStride) {
    int64_t aStart = i * s.a.batchStride, bStart = i * s.b.batchStride;
    if (s.a.type == ElementType::F32)
      multiply(s, static_cast<const float *>(a) + aStart,
               static_cast<const float *>(b) + bStart, result, scratch);
    else
      multiply(s, static_cast<const uint16_t *>(a) + aStart,
               static_cast<const uint16_t *>(b) + bStart, result, scratch);
  }
}

#ifdef __x86_64__
/// It has no fused multiply-add, and so gives the same bits.
[[gnu::target("avx2")]] static void
multiplyWithAvx2(const GemmShape &s, const void *a, const void *b,
                 float *result, float *scratch) {
  multiplyBatch(s, a, b, result, scratch);
}
#endif

namespace {
class VectorGemm : public Gemm {
public:
  uint64_t getScratchBytes(const GemmShape &s) const override {
    return (s.k + s.n) * sizeof(float);
  }

  Status run(const GemmShape &s, const void *a, const void *b, void *result,
             void *scratch) const override {
    auto *function = multiplyBatch;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
      function = multiplyWithAvx2;
#endif
    function(s, a, b, static_cast<float *>(result),
             static_cast<float *>(scratch));
    return {};
  }
};
} // namespace

const Gemm &cpu::getVectorGemm() {
  // Executables may run as the process exits.
  static const auto &gemm = *new VectorGemm;
  return gemm;
}
