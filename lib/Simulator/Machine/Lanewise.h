// Turns a function of one lane's values into a handler for the whole warp.

#ifndef FUSION_SIMULATOR_MACHINE_LANEWISE_H
#define FUSION_SIMULATOR_MACHINE_LANEWISE_H

#include "Machine/Warp.h"

#include <type_traits>

namespace fusion::sim {
namespace lanewise {

template <typename T>
constexpr unsigned rowsFor = sizeof(T) == 8 ? 2 : 1;

template <typename T>
[[gnu::always_inline]] inline T load(const uint32_t *const *rows,
                                     unsigned lane) {
  if constexpr (std::is_same_v<T, bool>)
    return rows[0][lane] != 0;
  else if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(uint64_t{rows[1][lane]} << 32 | rows[0][lane]);
  else
    return std::bit_cast<T>(rows[0][lane]);
}

template <typename T>
[[gnu::always_inline]] inline void store(Row *rows, unsigned lane, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    rows[0][lane] = value ? ~0U : 0;
  } else if constexpr (std::is_same_v<T, float>) {
    // PTX gives one NaN for f32 results, whatever the host would produce.
    rows[0][lane] =
        value != value ? 0x7FFFFFFF : std::bit_cast<uint32_t>(value);
  } else if constexpr (sizeof(T) == 8) {
    rows[0][lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(value));
    rows[1][lane] = std::bit_cast<uint64_t>(value) >> 32;
  } else {
    rows[0][lane] = std::bit_cast<uint32_t>(value);
  }
}

template <typename Fn, typename Call = decltype(&Fn::operator())>
struct Loop;

/// Inactive lanes are computed too and then discarded, which lets the host
/// compiler vectorize. So `Fn` must be harmless on any input.
template <typename Fn, typename Result, typename... Args>
struct Loop<Fn, Result (Fn::*)(Args...) const> {
  /// The rows that the result and each operand take.
  static constexpr std::array<unsigned, sizeof...(Args) + 1> widths = {
      rowsFor<Result>, rowsFor<Args>...};

  template <size_t I>
  static constexpr unsigned firstRow = [] {
    unsigned sum = 0;
    for (size_t i = 0; i <= I; ++i)
      sum += widths[i];
    return sum;
  }();

  template <size_t... I>
  [[gnu::always_inline]] static bool run(Warp &warp, const Step &step,
                                         std::index_sequence<I...>) {
    constexpr unsigned rowCount = firstRow<sizeof...(Args)>;
    const uint32_t *rows[rowCount];
    for (unsigned i = 0; i < rowCount; ++i)
      rows[i] = warp.getRow(step, i).data();
    Row results[rowsFor<Result>];
    for (unsigned lane = 0; lane < warpSize; ++lane)
      store(results, lane, Fn{}(load<Args>(rows + firstRow<I>, lane)...));
    for (unsigned i = 0; i < rowsFor<Result>; ++i)
      warp.setResult(step, i, results[i]);
    return true;
  }

  static bool runPortable(Warp &warp, const Step &step) {
    return run(warp, step, std::index_sequence_for<Args...>());
  }

#ifdef __x86_64__
  [[gnu::target("avx2,fma"),
    gnu::flatten]] static bool runAVX2(Warp &warp, const Step &step) {
    return run(warp, step, std::index_sequence_for<Args...>());
  }
#endif

  static Handler getHandler() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      return runAVX2;
#endif
    return runPortable;
  }
};

} // namespace lanewise

/// A lambda without captures, whose parameters and result are bool or have 32
/// or 64 bits.
struct LaneFunction {
  template <typename Fn>
  LaneFunction(Fn)
      : handler(lanewise::Loop<Fn>::getHandler()),
        widths(lanewise::Loop<Fn>::widths) {}

  Handler handler;
  std::span<const unsigned> widths;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_MACHINE_LANEWISE_H
