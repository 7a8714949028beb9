#include "fusion/Runtime/DLPack.h"

#include <algorithm>
#include <array>
#include <bit>

using namespace fusion;

static DLDataType getDataType(ElementType type) {
  return {static_cast<uint8_t>(getInfo(type).dlpackCode),
          static_cast<uint8_t>(8 * getByteWidth(type)), 1};
}

static bool isSame(DLDataType type, ElementType element) {
  DLDataType known = getDataType(element);
  return known.code == type.code && known.bits == type.bits && type.lanes == 1;
}

static std::optional<ElementType> getElementType(DLDataType type) {
  return findElementType(
      [&](const ElementInfo &info) { return isSame(type, info.type); });
}

DLTensor fusion::describeAsDLTensor(const TensorType &type) {
  return {.device = {kDLCPU, 0},
          .ndim = static_cast<int>(type.shape.size()),
          .dtype = getDataType(type.element),
          .shape = const_cast<int64_t *>(type.shape.data())};
}

DLDevice fusion::getLocation(const Device &device) {
  if (device.getKind() == Device::Kind::Cpu)
    return {kDLCPU, 0};
  return {kDLCUDA, device.getProperties().ordinal};
}

std::string fusion::nameArgument(const std::vector<std::string> &names,
                                 size_t index) {
  return index >= names.size() || names[index].empty()
             ? fmt::format("argument {}", index)
             : fmt::format("argument {} (%{})", index, names[index]);
}

Status fusion::checkType(const DLTensor &tensor, ElementType neededElement,
                         std::span<const int64_t> neededShape) {
  auto refuse = [&](std::string_view found) {
    return makeError(
        "{}, but the program needs {}", found,
        toString(TensorType{neededElement,
                            {neededShape.begin(), neededShape.end()}}));
  };
  std::optional<ElementType> element = isSame(tensor.dtype, neededElement)
                                           ? neededElement
                                           : getElementType(tensor.dtype);
  if (!element)
    return refuse(fmt::format("has the type code {} with {} bits and {} lanes",
                              tensor.dtype.code, tensor.dtype.bits,
                              tensor.dtype.lanes));
  if (std::cmp_not_equal(tensor.ndim, neededShape.size()))
    return refuse(fmt::format("has rank {}", tensor.ndim));
  if (tensor.ndim > 0 && !tensor.shape)
    return refuse("has a null shape");
  std::span shape(tensor.shape, tensor.ndim);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    return refuse("has a negative size");
  auto fits = [](int64_t size, int64_t wanted) {
    return wanted < 0 || size == wanted;
  };
  if (*element != neededElement ||
      !std::ranges::equal(shape, neededShape, fits))
    return refuse("is " +
                  toString(TensorType{*element, {shape.begin(), shape.end()}}));
  return {};
}

/// A newer DLPack has values that our header's enum may not hold.
static int32_t getDeviceType(const DLDevice &device) {
  return std::bit_cast<std::array<int32_t, 2>>(device)[0];
}

static std::string spell(const DLDevice &device) {
  switch (getDeviceType(device)) {
  case kDLCPU:
    return "the CPU";
  case kDLCUDA:
    return fmt::format("CUDA device {}", device.device_id);
  default:
    return fmt::format("a device of DLPack's type {}", getDeviceType(device));
  }
}

Status fusion::checkLocation(const DLTensor &tensor, DLDevice needed) {
  int32_t type = getDeviceType(tensor.device);
  bool isReachable = needed.device_type == kDLCPU
                         ? type == kDLCPU || type == kDLCUDAHost
                         : type == kDLCUDAManaged ||
                               (type == kDLCUDA &&
                                tensor.device.device_id == needed.device_id);
  if (isReachable)
    return {};
  return makeError("is on {}, but the executable is on {}",
                   spell(tensor.device), spell(needed));
}
