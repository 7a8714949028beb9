// LLVM names its temporary files by `arc4random`, which came with glibc 2.36.
// With a hidden one, libFusion.so also loads on Ubuntu 22.04.

#include <unistd.h>

#include <cstdint>

extern "C" uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  return getentropy(&bits, sizeof(bits)) == 0 ? bits : getpid();
}
