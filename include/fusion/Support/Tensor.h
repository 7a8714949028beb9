// Tensor types, and tensors in host memory.

#ifndef FUSION_SUPPORT_TENSOR_H
#define FUSION_SUPPORT_TENSOR_H

#include "fusion/Support/ElementType.h"
#include "fusion/Support/Result.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fusion {

struct TensorType {
  ElementType element = ElementType::F32;
  /// A negative size is one that is not known yet.
  std::vector<int64_t> shape;

  /// Whether all sizes are known and small enough to count the bytes in an
  /// `int64_t`, which the two functions below require.
  bool isSized() const;
  int64_t getElementCount() const;
  uint64_t getByteSize() const;

  bool operator==(const TensorType &) const = default;
};

/// The type as MLIR prints it, as in `tensor<?x768xbf16>`.
std::string toString(const TensorType &type);

/// A row-major, little-endian tensor that owns its memory.
class Tensor {
public:
  /// A tensor of zeros, or an error if it doesn't fit in memory.
  static Result<Tensor> create(TensorType type);
  /// A copy of `bytes`, which need not be aligned.
  static Result<Tensor> create(TensorType type,
                               std::span<const std::byte> bytes);

  const TensorType &getType() const { return type; }
  std::span<std::byte> getBytes() { return {data.get(), size}; }
  std::span<const std::byte> getBytes() const { return {data.get(), size}; }

  /// The memory as an array of `T`.
  template <typename T>
  std::span<T> getData() {
    return {reinterpret_cast<T *>(data.get()), size / sizeof(T)};
  }
  template <typename T>
  std::span<const T> getData() const {
    return {reinterpret_cast<const T *>(data.get()), size / sizeof(T)};
  }

  /// The number of values that `read` and `write` address: one per element,
  /// or two per complex element.
  int64_t getValueCount() const;

  /// Widens the values from `first` on. Only an i64 may be rounded.
  void read(int64_t first, std::span<double> values) const;
  /// Widens the values of an integer tensor. An i1 reads as 0 or 1.
  void read(int64_t first, std::span<int64_t> values) const;
  /// Rounds `values` to nearest even, into a float or complex tensor.
  void write(int64_t first, std::span<const double> values,
             Overflow overflow = Overflow::NonFinite);
  /// Stores the low bits of `values` into an integer tensor.
  void write(int64_t first, std::span<const int64_t> values);

  /// One value, widened.
  double getValue(int64_t index) const;
  /// One value, with the digits that tell it from any other.
  std::string formatValue(int64_t index) const;

private:
  struct Free {
    void operator()(std::byte *memory) const { std::free(memory); }
  };

  Tensor(TensorType type, std::byte *memory)
      : type(std::move(type)), size(this->type.getByteSize()), data(memory) {}

  TensorType type;
  size_t size;
  std::unique_ptr<std::byte, Free> data;
};

} // namespace fusion

#endif // FUSION_SUPPORT_TENSOR_H
