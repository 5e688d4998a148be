#pragma once

#include "runtime/Abi.h"

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace lamella {

/// The number of cores that this process may use.
int availableCores();

/// `threads`, or the available cores for 0. Throws `Error` if it is out of range.
int resolveThreads(int threads);

/// Generated code with all that it needs to run.
struct Program {
  abi::Entry entry = nullptr;
  std::vector<const void *> constants;
  int64_t sharedBytes = 0;
  int64_t scratchBytes = 0; // per worker
  /// The most tasks in any one step. More workers than this would idle.
  int64_t widestStep = 1;
  /// Keeps the code and the constants alive.
  std::vector<std::shared_ptr<const void>> owners;
  /// Null if it has no open dimension.
  abi::Measure measure = nullptr;
};

/// The sizes of one call, and the shared workspace that they need.
struct Sizing {
  const int64_t *sizes;
  int64_t sharedBytes;
};

/// Runs a program on oneTBB. Calls may overlap, and a call allocates nothing unless it needs more workspace
/// than any before it.
class Executable {
public:
  Executable(Program program, int threads);
  ~Executable();
  Executable(const Executable &) = delete;
  Executable &operator=(const Executable &) = delete;

  /// A program with open dimensions needs a `sizing`.
  void run(std::span<void *const> buffers, std::optional<Sizing> sizing = {}) const;

  /// Runs once, and after each step calls `afterStep` with the seconds that it took.
  void runInSteps(std::span<void *const> buffers, const std::function<void(double)> &afterStep,
                  std::optional<Sizing> sizing = {}) const;

  /// Runs once, and returns the seconds that each step took.
  std::vector<double> profile(std::span<void *const> buffers, std::optional<Sizing> sizing = {}) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace lamella
