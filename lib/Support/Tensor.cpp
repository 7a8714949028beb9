#include "fusion/Support/Tensor.h"

#include "fusion/Support/Memory.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>

using namespace fusion;

static_assert(std::endian::native == std::endian::little,
              "tensors go to files and devices as they lie in memory");

namespace {
struct ElementInfo {
  std::string_view name;
  int bytes;
  std::optional<FloatFormat> format;
};
} // namespace

static const ElementInfo &getInfo(ElementType type) {
  // In the order of ElementType.
  static constexpr std::array<ElementInfo, 12> infos = {{
      {"f64", 8},
      {"f32", 4, f32Format},
      {"f16", 2, f16Format},
      {"bf16", 2, bf16Format},
      {"f8E4M3FN", 1, f8E4M3FNFormat},
      {"f8E5M2", 1, f8E5M2Format},
      {"i64", 8},
      {"i32", 4},
      {"i8", 1},
      {"i1", 1},
      {"complex<f32>", 8},
      {"complex<f64>", 16},
  }};
  return infos[static_cast<size_t>(type)];
}

int fusion::getByteWidth(ElementType type) { return getInfo(type).bytes; }

std::string_view fusion::toString(ElementType type) {
  return getInfo(type).name;
}

std::optional<FloatFormat> fusion::getFloatFormat(ElementType type) {
  return getInfo(type).format;
}

bool fusion::isInteger(ElementType type) {
  return type == ElementType::I64 || type == ElementType::I32 ||
         type == ElementType::I8 || type == ElementType::I1;
}

bool fusion::isComplex(ElementType type) { return getPartType(type) != type; }

ElementType fusion::getPartType(ElementType type) {
  if (type == ElementType::ComplexF32)
    return ElementType::F32;
  return type == ElementType::ComplexF64 ? ElementType::F64 : type;
}

bool TensorType::isSized() const {
  // An empty tensor's other sizes count too, because strides multiply them.
  int64_t bytes = getByteWidth(element);
  for (int64_t size : shape)
    if (size < 0 ||
        __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      return false;
  return true;
}

int64_t TensorType::getElementCount() const {
  assert(isSized() && "the size is unknown or overflows");
  int64_t count = 1;
  for (int64_t size : shape)
    count *= size;
  return count;
}

uint64_t TensorType::getByteSize() const {
  return getElementCount() * getByteWidth(element);
}

std::string fusion::toString(const TensorType &type) {
  std::string sizes;
  for (int64_t size : type.shape)
    sizes += size < 0 ? "?x" : fmt::format("{}x", size);
  return fmt::format("tensor<{}{}>", sizes, toString(type.element));
}

Result<Tensor> Tensor::create(TensorType type) {
  if (!type.isSized())
    return makeError("{} is too large for any memory", toString(type));
  uint64_t bytes = type.getByteSize();
  FUSION_TRY(checkFitsInMemory(bytes, toString(type)));
  // A CPU writes whole cache lines fastest.
  void *memory = nullptr;
  if (posix_memalign(&memory, 64, std::max<uint64_t>(bytes, 1)) != 0)
    return makeError("not enough memory for {}: {} is needed", toString(type),
                     formatBytes(bytes));
  std::memset(memory, 0, bytes);
  return Tensor(std::move(type), static_cast<std::byte *>(memory));
}

Result<Tensor> Tensor::create(TensorType type,
                              std::span<const std::byte> bytes) {
  Result<Tensor> tensor = create(std::move(type));
  FUSION_TRY(tensor);
  assert(bytes.size() == tensor->size && "the bytes don't match the type");
  std::ranges::copy(bytes, tensor->data.get());
  return tensor;
}

int64_t Tensor::getValueCount() const {
  return static_cast<int64_t>(size) / getByteWidth(getPartType(type.element));
}

template <typename From, typename To, typename Convert>
static void convert(std::span<const From> from, int64_t fromStart,
                    std::span<To> to, int64_t toStart, size_t count,
                    Convert convertOne) {
  assert(fromStart + count <= from.size() && toStart + count <= to.size());
  for (size_t i = 0; i < count; ++i)
    to[toStart + i] = static_cast<To>(convertOne(from[fromStart + i]));
}

template <typename Stored, typename Wide, typename Convert = std::identity>
static void load(const Tensor &tensor, int64_t first, std::span<Wide> values,
                 Convert convertOne = {}) {
  convert(tensor.getData<Stored>(), first, values, 0, values.size(),
          convertOne);
}

template <typename Stored, typename Wide, typename Convert = std::identity>
static void store(Tensor &tensor, int64_t first, std::span<const Wide> values,
                  Convert convertOne = {}) {
  convert(values, 0, tensor.getData<Stored>(), first, values.size(),
          convertOne);
}

template <typename Wide>
static void loadIntegers(const Tensor &tensor, int64_t first,
                         std::span<Wide> values) {
  assert(isInteger(tensor.getType().element));
  if (tensor.getType().element == ElementType::I64)
    return load<int64_t>(tensor, first, values);
  if (tensor.getType().element == ElementType::I32)
    return load<int32_t>(tensor, first, values);
  load<int8_t>(tensor, first, values,
               [](int8_t value) { return int64_t{value}; });
}

// The format is a template argument so that its constants fold into the loop.
template <FloatFormat Format>
static double decode(uint32_t code) {
  return Format.decode(code);
}

template <FloatFormat Format>
static auto encode(Overflow overflow) {
  return [=](double value) { return Format.encode(value, overflow); };
}

void Tensor::read(int64_t first, std::span<double> values) const {
  switch (getPartType(type.element)) {
  case ElementType::F64:
    return load<double>(*this, first, values);
  case ElementType::F32:
    return load<float>(*this, first, values);
  case ElementType::F16:
    return load<uint16_t>(*this, first, values, decode<f16Format>);
  case ElementType::BF16:
    return load<uint16_t>(*this, first, values, decode<bf16Format>);
  case ElementType::F8E4M3FN:
    return load<uint8_t>(*this, first, values, decode<f8E4M3FNFormat>);
  case ElementType::F8E5M2:
    return load<uint8_t>(*this, first, values, decode<f8E5M2Format>);
  default:
    return loadIntegers(*this, first, values);
  }
}

void Tensor::read(int64_t first, std::span<int64_t> values) const {
  loadIntegers(*this, first, values);
}

void Tensor::write(int64_t first, std::span<const double> values,
                   Overflow overflow) {
  assert(!isInteger(type.element));
  switch (getPartType(type.element)) {
  case ElementType::F32:
    if (overflow == Overflow::NonFinite)
      return store<float>(*this, first, values);
    return store<uint32_t>(*this, first, values, encode<f32Format>(overflow));
  case ElementType::F16:
    return store<uint16_t>(*this, first, values, encode<f16Format>(overflow));
  case ElementType::BF16:
    return store<uint16_t>(*this, first, values, encode<bf16Format>(overflow));
  case ElementType::F8E4M3FN:
    return store<uint8_t>(*this, first, values,
                          encode<f8E4M3FNFormat>(overflow));
  case ElementType::F8E5M2:
    return store<uint8_t>(*this, first, values, encode<f8E5M2Format>(overflow));
  default:
    return store<double>(*this, first, values);
  }
}

void Tensor::write(int64_t first, std::span<const int64_t> values) {
  assert(isInteger(type.element));
  switch (type.element) {
  case ElementType::I64:
    return store<int64_t>(*this, first, values);
  case ElementType::I32:
    return store<int32_t>(*this, first, values);
  case ElementType::I8:
    return store<int8_t>(*this, first, values);
  default:
    return store<int8_t>(*this, first, values,
                         [](int64_t value) { return value & 1; });
  }
}

double Tensor::getValue(int64_t index) const {
  double value = 0;
  read(index, std::span(&value, 1));
  return value;
}

std::string Tensor::formatValue(int64_t index) const {
  if (type.element == ElementType::I64)
    return fmt::to_string(getData<int64_t>()[index]);
  double value = getValue(index);
  // A NaN's sign means nothing, and differs between devices.
  if (std::isnan(value))
    return "nan";
  if (getFloatFormat(getPartType(type.element)))
    return fmt::to_string(static_cast<float>(value));
  return fmt::to_string(value);
}
