// Keeping Ctrl-C, `kill` and a closed terminal from leaving temporary files behind.
#pragma once

namespace lamella {

/// While one lives, an interrupt waits. It ends the process once the last is gone, so declare one before
/// whatever removes the temporary files.
class HeldInterrupts {
public:
  /// Installs the signal handlers, which only a program may do. Until then, nothing is held.
  static void enable();
  static bool isOneWaiting();

  HeldInterrupts();
  ~HeldInterrupts();
  HeldInterrupts(const HeldInterrupts &) = delete;
  HeldInterrupts &operator=(const HeldInterrupts &) = delete;
};

} // namespace lamella
