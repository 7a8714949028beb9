#include "Console.h"

#include <unistd.h>

#include <condition_variable>
#include <cstring>
#include <functional>
#include <utility>

using namespace fusion;
using namespace fusion::run;
using namespace std::chrono_literals;

Console::Console(std::FILE *out) : out(out) {
  const char *terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) && !(terminal && !std::strcmp(terminal, "dumb")))
    drawer = std::jthread(std::bind_front(&Console::drawUntilStopped, this));
}

Console::~Console() {
  drawer = {};
  eraseProgress();
}

void Console::drawUntilStopped(const std::stop_token &stop) {
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex);
  while (!sleeper.wait_for(lock, stop, 200ms,
                           [&] { return stop.stop_requested(); })) {
    auto seconds = (Clock::now() - lastText) / 1s;
    if (activity.empty() || seconds == 0)
      continue;
    std::string share = percent ? fmt::format(", {}%", *percent) : "";
    // A line that wrapped could not be erased.
    std::fputs(fmt::format("\r{:.50}{} ({} s)\033[K", activity, share, seconds)
                   .c_str(),
               stderr);
    isProgressShown = true;
  }
}

void Console::eraseProgress() {
  if (std::exchange(isProgressShown, false))
    std::fputs("\r\033[K", stderr);
}

void Console::print(const std::string &text) {
  std::scoped_lock lock(mutex);
  eraseProgress();
  activity.clear();
  lastText = Clock::now();
  if (std::fputs(text.c_str(), out) < 0 || std::fflush(out) != 0)
    writeError = errno;
}

void Console::warn(const std::string &message) {
  std::scoped_lock lock(mutex);
  eraseProgress();
  std::fputs(fmt::format("fusion-run: warning: {}\n", message).c_str(), stderr);
}

Status Console::getStatus() const {
  if (writeError)
    return makeError("cannot print: {}", std::strerror(writeError));
  return {};
}

void Console::setActivity(std::string activity) {
  std::scoped_lock lock(mutex);
  this->activity = std::move(activity);
  percent.reset();
}

void Console::setProgress(uint64_t done, uint64_t total) {
  std::scoped_lock lock(mutex);
  percent = done * 100 / std::max<uint64_t>(total, 1);
}
