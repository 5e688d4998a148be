#include "runtime/Interrupts.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace lamella {
namespace {

std::atomic<int> holders, waiting;

void deliverUnlessHeld() {
  if (waiting != 0 && holders == 0) {
    std::signal(waiting, SIG_DFL);
    std::raise(waiting);
  }
}

void onInterrupt(int signal) {
  waiting = signal;
  deliverUnlessHeld();
}

} // namespace

void HeldInterrupts::enable() {
  for (int signal : {SIGHUP, SIGINT, SIGTERM})
    if (std::signal(signal, onInterrupt) == SIG_IGN) // as under `nohup`
      std::signal(signal, SIG_IGN);
}

bool HeldInterrupts::isOneWaiting() { return waiting != 0; }

HeldInterrupts::HeldInterrupts() { ++holders; }

HeldInterrupts::~HeldInterrupts() {
  --holders;
  deliverUnlessHeld();
}

} // namespace lamella
