// Replaces operator new, so only one file of a test program may include this.

#ifndef FUSION_TEST_SUPPORT_COUNTALLOCATIONS_H
#define FUSION_TEST_SUPPORT_COUNTALLOCATIONS_H

#include <dlfcn.h>

#include <cstdlib>
#include <new>

/// While it lives, counts this thread's allocations by the binary that holds
/// `function`, and so not those of the simulator.
struct AllocationCounter {
  explicit AllocationCounter(auto *function) {
    dladdr(reinterpret_cast<void *>(function), &binary);
    current = this;
  }
  AllocationCounter(const AllocationCounter &) = delete;
  ~AllocationCounter() { current = nullptr; }

  static inline thread_local AllocationCounter *current = nullptr;
  Dl_info binary{};
  int count = 0;
};

[[gnu::noinline]] void *operator new(size_t size) {
  AllocationCounter *counter = AllocationCounter::current;
  if (Dl_info caller{}; counter && dladdr(__builtin_return_address(0), &caller))
    counter->count += caller.dli_fbase == counter->binary.dli_fbase;
  if (void *memory = std::malloc(size))
    return memory;
  throw std::bad_alloc();
}
// ASan has its own of this, whose memory `free` must not get.
void *operator new(size_t size, const std::nothrow_t &) noexcept {
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void *memory) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void *memory, size_t) noexcept {
  std::free(memory);
}

#endif // FUSION_TEST_SUPPORT_COUNTALLOCATIONS_H
