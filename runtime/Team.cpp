#include "runtime/Team.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <pthread.h>
#include <system_error>
#include <thread>
#include <utility>

namespace lamella {
namespace {

/// Waking a thread takes 25 to 75 µs, so members stay for a few times that after a call, in case another
/// follows.
constexpr std::chrono::microseconds kLinger(250);

/// Spins for some tens of microseconds, and then yields, since the awaited thread may need this core.
class Backoff {
public:
  void wait() {
    if (yielding())
      return std::this_thread::yield();
    ++spins;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb"); // `yield` takes no time on cores without SMT
#endif
  }
  bool yielding() const { return spins == kSpins; }

private:
  static constexpr int kSpins = 1000;
  int spins = 0;
};

/// How many calls of `fork` lie between this process and the one that enlisted the first member.
int forksSinceFirstCall() {
  static int forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

/// If the system has no thread to spare, the seat stays free, and the others take its tasks.
template <typename Member> void startThread(Member member, std::atomic<bool> &seatTaken) try {
  std::thread(std::move(member)).detach();
} catch (const std::system_error &) {
  seatTaken.store(false);
}

} // namespace

Team::Shift::Shift(Team &team, tbb::task_arena &arena) : team(team) {
  // A child process has neither the members that were lingering nor oneTBB's threads, and oneTBB makes no new
  // ones. There each member is a thread of its own, which takes about as long to start as one does to wake.
  const int forks = forksSinceFirstCall();
  if (std::exchange(team.forks, forks) != forks)
    for (Seat &seat : team.seats)
      seat.taken.store(false);
  // A member that leaves does the mirror image: it frees its seat and then looks at `onDuty`. So at least
  // one side sees the other, and the seat is not left empty for the call.
  team.onDuty.store(true);
  for (size_t worker = 1; worker < team.seats.size(); ++worker) {
    if (std::atomic<bool> &taken = team.seats[worker].taken; taken.load() || taken.exchange(true))
      continue;
    auto member = [&team, worker] { team.serve(worker); };
    if (forks == 0)
      arena.enqueue(std::move(member));
    else
      startThread(std::move(member), team.seats[worker].taken);
  }
}

void Team::parallelFor(void *team, int64_t tasks, abi::TaskBody body, const void *closure) {
  if (tasks == 1)
    return body(closure, 0, 1, 0);
  constexpr int64_t kRound = std::numeric_limits<uint32_t>::max();
  for (int64_t base = 0; base < tasks; base += kRound)
    static_cast<Team *>(team)->runRound(base, std::min(kRound, tasks - base), body, closure);
}

void Team::runRound(int64_t base, uint32_t tasks, abi::TaskBody body, const void *closure) {
  // Worker w gets the w-th share of every step, so it mostly reads what it wrote in the step before.
  // Rounding up gives the caller, who is sure to be there, the first task.
  auto boundary = [&](size_t worker) { return uint32_t((tasks * worker + seats.size() - 1) / seats.size()); };
  for (size_t worker = seats.size(); worker-- > 0;) {
    Seat &seat = seats[worker];
    seat.body = body;
    seat.closure = closure;
    seat.base = base;
    seat.unclaimed.store({boundary(worker), boundary(worker + 1)}, std::memory_order_release);
  }
  delegated += tasks;
  for (size_t seat = 0; seat < seats.size(); ++seat)
    delegated -= drain(seat, 0);
  for (Backoff backoff; finished.load(std::memory_order_acquire) != delegated;)
    backoff.wait();
}

/// Runs a seat's tasks until none is left, and returns how many. The owner takes them from the front and
/// others from the back, a quarter of what remains at a time: few claims, and the last ones small.
int64_t Team::drain(size_t seat, size_t worker) {
  Seat &share = seats[seat];
  int64_t count = 0;
  Range left = share.unclaimed.load(std::memory_order_relaxed);
  while (!left.empty()) {
    uint32_t size = std::max(1U, (left.end - left.begin) / 4);
    Range rest = seat == worker ? Range{left.begin + size, left.end} : Range{left.begin, left.end - size};
    if (!share.unclaimed.compare_exchange_weak(left, rest, std::memory_order_acquire,
                                               std::memory_order_relaxed))
      continue;
    int64_t begin = share.base + (seat == worker ? left.begin : rest.end);
    share.body(share.closure, begin, begin + size, int64_t(worker));
    count += size;
    left = rest;
  }
  return count;
}

/// False when the member has given up its seat.
bool Team::awaitWork(size_t worker) {
  using Clock = std::chrono::steady_clock;
  Seat &seat = seats[worker];
  Clock::time_point deadline = Clock::time_point::max();
  for (Backoff backoff; seat.unclaimed.load(std::memory_order_relaxed).empty(); backoff.wait()) {
    if (!backoff.yielding())
      continue;
    if (onDuty.load(std::memory_order_relaxed)) {
      deadline = Clock::time_point::max();
      continue;
    }
    Clock::time_point now = Clock::now();
    deadline = std::min(deadline, now + kLinger);
    if (now < deadline)
      continue;
    seat.taken.store(false);
    if (!onDuty.load() || seat.taken.exchange(true))
      return false;
  }
  return true;
}

void Team::serve(size_t worker) {
  while (awaitWork(worker))
    for (size_t turn = 0; turn < seats.size(); ++turn)
      if (int64_t count = drain((worker + turn) % seats.size(), worker))
        finished.fetch_add(count, std::memory_order_release);
}

} // namespace lamella
