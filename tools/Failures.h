// What makes a tool's failure to write or to allocate an error like any other.

#ifndef FUSION_TOOLS_FAILURES_H
#define FUSION_TOOLS_FAILURES_H

#include "fusion/Support/Result.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <cstdio>
#include <new>

namespace fusion {

/// Has a write fail, and not end the process, at a closed pipe or a limit on
/// file size. Ignoring the signals would not do: LLVM installs handlers.
inline void blockWriteSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

/// LLVM and the C++ library would abort instead.
inline void exitWhenOutOfMemory() {
  auto handler = [](auto...) {
    std::fputs("error: out of memory\n", stderr);
    std::_Exit(EXIT_FAILURE);
  };
  std::set_new_handler(handler);
  llvm::install_bad_alloc_error_handler(handler);
}

/// Fails if anything that went to `llvm::outs()` was lost.
inline Status flushStandardOutput() {
  llvm::outs().flush();
  std::error_code problem = llvm::outs().error();
  llvm::outs().clear_error();
  if (problem)
    return makeError("cannot write to standard output: {}", problem.message());
  return {};
}

} // namespace fusion

#endif // FUSION_TOOLS_FAILURES_H
