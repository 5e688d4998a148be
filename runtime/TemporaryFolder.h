#pragma once

#include "runtime/Interrupts.h"

#include <filesystem>

namespace lamella {

/// A new folder that only this user may read. It is removed with all that it holds.
class TemporaryFolder {
public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;

  std::string file(const std::string &name) const { return path / name; }

private:
  HeldInterrupts held;
  std::filesystem::path path;
};

} // namespace lamella
