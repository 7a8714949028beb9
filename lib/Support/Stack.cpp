#include "fusion/Support/Stack.h"

#include "fusion/Support/PerThread.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <exception>

using namespace fusion;

/// Only the pages that are touched take memory.
static constexpr size_t spareBytes = size_t{16} << 20, guardBytes = 64 << 10;

namespace {
class Stacks {
public:
  Stacks();
  ~Stacks();

  void call(size_t bytes, void (*function)(const void *), const void *argument);

private:
  bool hasRoom(size_t bytes) const;
  bool mapSpare();
  static void enterSpare();

  void *own = nullptr;
  size_t ownBytes = 0;
  void *spare = nullptr;

  /// The call that is on the spare stack, if there is one.
  void (*pending)(const void *) = nullptr;
  const void *pendingArgument = nullptr;
  std::exception_ptr thrown;
  ucontext_t caller{}, callee{};
};
} // namespace

Stacks::Stacks() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  pthread_attr_getstack(&attributes, &own, &ownBytes);
  pthread_attr_destroy(&attributes);
}

Stacks::~Stacks() {
  if (spare)
    munmap(spare, spareBytes);
}

/// A host's fiber is not on the thread's stack, and its size is unknown.
bool Stacks::hasRoom(size_t bytes) const {
  size_t left = reinterpret_cast<size_t>(__builtin_frame_address(0)) -
                reinterpret_cast<size_t>(own);
  return left >= bytes && left <= ownBytes;
}

bool Stacks::mapSpare() {
  void *memory =
      mmap(nullptr, spareBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    return false;
  mprotect(memory, guardBytes, PROT_NONE);
  spare = memory;
  return true;
}

void Stacks::enterSpare() {
  auto &self = getPerThread<Stacks>();
  try {
    self.pending(self.pendingArgument);
  } catch (...) {
    self.thrown = std::current_exception();
  }
}

void Stacks::call(size_t bytes, void (*function)(const void *),
                  const void *argument) {
  if (pending || hasRoom(bytes) || (!spare && !mapSpare()))
    return function(argument);
  pending = function;
  pendingArgument = argument;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = spare, .ss_size = spareBytes};
  callee.uc_link = &caller;
  makecontext(&callee, enterSpare, 0);
  swapcontext(&caller, &callee);
  pending = nullptr;
  if (thrown)
    std::rethrow_exception(std::exchange(thrown, nullptr));
}

void fusion::callWithStack(size_t bytes, void (*function)(const void *),
                           const void *argument) {
  getPerThread<Stacks>().call(bytes, function, argument);
}
