// The user's terminal: text, warnings, and a line that shows progress.

#ifndef FUSION_TOOLS_FUSION_RUN_CONSOLE_H
#define FUSION_TOOLS_FUSION_RUN_CONSOLE_H

#include "fusion/Support/Result.h"

#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

namespace fusion::run {

class Console {
public:
  /// Text goes to `out`, and all else to standard error.
  explicit Console(std::FILE *out);
  ~Console();

  void print(const std::string &text);
  void warn(const std::string &message);
  /// Fails if some text could not be written.
  Status getStatus() const;

  /// If standard error is a terminal and the run has been silent for a second,
  /// shows `activity` there until the next text.
  void setActivity(std::string activity);
  void setProgress(uint64_t done, uint64_t total);

private:
  using Clock = std::chrono::steady_clock;
  void drawUntilStopped(const std::stop_token &stop);
  void eraseProgress();

  std::FILE *out;
  int writeError = 0;
  std::mutex mutex;
  std::string activity;
  std::optional<uint64_t> percent;
  Clock::time_point lastText = Clock::now();
  bool isProgressShown = false;
  std::jthread drawer;
};

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_CONSOLE_H
