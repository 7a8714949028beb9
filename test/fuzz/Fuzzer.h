// libFuzzer's entry point. Only one file of a program may include this.

#ifndef FUSION_TEST_FUZZ_FUZZER_H
#define FUSION_TEST_FUZZ_FUZZER_H

#include <cstdint>
#include <string_view>

/// Each fuzzer defines this, and asserts in it what must hold for any input.
static void fuzz(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz({reinterpret_cast<const char *>(data), size});
  return 0;
}

#endif // FUSION_TEST_FUZZ_FUZZER_H
