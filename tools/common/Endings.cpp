#include "tools/common/Endings.h"

#include "runtime/Interrupts.h"
#include "tools/common/Progress.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>

namespace lamella::cli {
namespace {

std::string errorPrefix;

/// oneTBB throws where nothing can catch it, when one of its threads cannot start another.
[[noreturn]] void onUncaught() {
  try {
    if (std::current_exception())
      throw;
  } catch (const std::exception &fault) {
    exitAtOnce(fault.what());
  }
  std::abort();
}

} // namespace

void prepareForEndings(const std::string &prefix) {
  errorPrefix = prefix;
  HeldInterrupts::enable();
  std::signal(SIGXFSZ, SIG_IGN); // so that a write past `ulimit -f` fails like any other
  std::set_new_handler(exitOutOfMemory);
  std::set_terminate(onUncaught);
}

void exitAtOnce(const char *message) {
  static std::mutex first;
  first.lock();
  eraseProgress();
  for (const char *part : {errorPrefix.c_str(), message, "\n"})
    std::fputs(part, stderr);
  std::_Exit(kBadModel);
}

} // namespace lamella::cli
