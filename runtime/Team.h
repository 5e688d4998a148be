// The threads that run one call.
//
// A call is about a hundred steps, some of 2 µs, and a `tbb::parallel_for` costs 1.5 µs with its workers
// awake. So a call enlists oneTBB tasks once, and these members watch for work until it ends. Nothing ever
// waits for a member to turn up: when oneTBB has no thread to spare, the others take its tasks.
#pragma once

#include "runtime/Abi.h"

#include <atomic>
#include <vector>

#include <oneapi/tbb/task_arena.h>

namespace lamella {

class Team {
public:
  /// The caller is worker 0 of `size`.
  explicit Team(int size) : seats(size) {}

  /// Brackets a call.
  class Shift {
  public:
    Shift(Team &team, tbb::task_arena &arena);
    ~Shift() { team.onDuty.store(false, std::memory_order_relaxed); }
    Shift(const Shift &) = delete;
    Shift &operator=(const Shift &) = delete;

  private:
    Team &team;
  };

  /// An `abi::ParallelFor` whose context is a team.
  static void parallelFor(void *team, int64_t tasks, abi::TaskBody body, const void *closure);

private:
  /// Two lines, because x64 prefetches them in pairs.
  static constexpr size_t kApart = 128;

  struct alignas(uint64_t) Range {
    uint32_t begin, end;
    bool empty() const { return begin == end; }
  };

  /// One worker's share of a step. The fields after `unclaimed` may be read only after claiming a task: the
  /// step cannot end, and they cannot change, until that task is reported done.
  struct alignas(kApart) Seat {
    std::atomic<Range> unclaimed = Range{0, 0};
    abi::TaskBody body = nullptr;
    const void *closure = nullptr;
    int64_t base = 0;
    /// Whether a member sits here, or is on its way.
    std::atomic<bool> taken = false;
  };

  void runRound(int64_t base, uint32_t tasks, abi::TaskBody body, const void *closure);
  int64_t drain(size_t seat, size_t worker);
  bool awaitWork(size_t worker);
  void serve(size_t worker);

  std::vector<Seat> seats;
  /// Tells whether the process has forked since the last call.
  int forks = 0;
  alignas(kApart) std::atomic<bool> onDuty = false;
  /// The tasks that members have finished, and that the caller has left to them, since the team was made.
  alignas(kApart) std::atomic<int64_t> finished = 0;
  alignas(kApart) int64_t delegated = 0;
};

} // namespace lamella
