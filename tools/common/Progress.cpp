#include "tools/common/Progress.h"

#include "tools/common/Text.h"

#include <chrono>
#include <iostream>
#include <unistd.h>

namespace lamella::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kBetweenDraws = std::chrono::milliseconds(100);
constexpr int64_t kBarWidth = 20;
constexpr const char *kErase = "\r\x1b[K";

std::string shownStep;
Clock::time_point shownAt;

} // namespace

void showProgress(std::string_view step, int64_t done, int64_t total) {
  static const Terminal terminal(STDERR_FILENO);
  if (!terminal.isInteractive)
    return;
  if (done >= total)
    return eraseProgress();
  if (step == shownStep && Clock::now() - shownAt < kBetweenDraws)
    return;
  shownStep = step;
  shownAt = Clock::now();
  const int64_t filled = done * kBarWidth / total;
  const std::string line =
      "[" + std::string(filled, '#') + std::string(kBarWidth - filled, ' ') + "] " + shownStep;
  // A line that wrapped could not be erased.
  std::cerr << kErase + line.substr(0, terminal.width - 1);
}

void eraseProgress() {
  if (!shownStep.empty())
    std::cerr << kErase;
  shownStep.clear();
}

} // namespace lamella::cli
