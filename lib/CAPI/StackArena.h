#ifndef FUSION_LIB_CAPI_STACKARENA_H
#define FUSION_LIB_CAPI_STACKARENA_H

#include <array>
#include <cstddef>
#include <memory_resource>
#include <vector>

namespace fusion::capi {

/// Holds a call's lists, so that only one with thousands of tensors touches the
/// heap.
class StackArena {
public:
  template <typename T>
  std::pmr::vector<T> reserve(size_t count) {
    std::pmr::vector<T> list(&resource);
    list.reserve(count);
    return list;
  }

private:
  std::array<std::byte, 32 << 10> memory;
  std::pmr::monotonic_buffer_resource resource{memory.data(), memory.size()};
};

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_STACKARENA_H
