#include "fusion/Compiler/TrialRead.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace fusion;

/// What `RLIMIT_DATA` counts so far.
static uint64_t getDataBytes() {
  std::ifstream counters("/proc/self/statm");
  uint64_t pages = 0;
  for (int field = 0; field < 6; ++field)
    counters >> pages;
  return pages * getpagesize();
}

/// Has no effect if the limit is lower already.
static void setLimit(int resource, rlim_t amount) {
  rlimit limit{amount, amount};
  setrlimit(resource, &limit);
}

[[noreturn]] static void runChild(uint64_t fileBytes,
                                  llvm::function_ref<void()> read) {
  // LLVM's handlers would spend seconds on a stack trace that nobody sees.
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    std::signal(signal, SIG_DFL);
  int nowhere = open("/dev/null", O_WRONLY);
  for (int stream : {STDOUT_FILENO, STDERR_FILENO})
    dup2(nowhere, stream);
  setLimit(RLIMIT_CORE, 0);
  // A damaged count can make the reader loop or allocate without end.
  setLimit(RLIMIT_CPU, 3 + fileBytes / 50'000);
  setLimit(RLIMIT_DATA, getDataBytes() + (1 << 30) + 1000 * fileBytes);
  read();
  _exit(EXIT_SUCCESS);
}

Status fusion::tryReadingInChild(llvm::MemoryBufferRef file,
                                 llvm::function_ref<void()> read) {
  pid_t child = fork();
  if (child == 0)
    runChild(file.getBufferSize(), read);
  // Where there can be no child, the file is read as it would be anyway.
  int status = 0;
  if (child > 0)
    llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  if (status == 0)
    return {};
  return makeError("{}: error: this file is damaged or malformed, in a way "
                   "that MLIR's reader does not survive",
                   file.getBufferIdentifier().str());
}

Result<Program> fusion::parseAfterTrial(llvm::MemoryBufferRef file,
                                        const std::string &entry) {
  auto parse = [&] {
    return Program::parse(file.getBuffer(), file.getBufferIdentifier(), entry);
  };
  FUSION_TRY(tryReadingInChild(file, [&] { (void)parse(); }));
  return parse();
}
