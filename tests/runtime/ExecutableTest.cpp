#include "runtime/Executable.h"
#include "runtime/Memory.h"

#include <lamella/Error.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <thread>

#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

namespace {
thread_local int64_t allocations = 0;
} // namespace

void *operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace lamella {
namespace {

/// Stands in for generated code: one step of `tasks[s]` tasks for each `s`, which all call `body`.
struct Script {
  std::vector<int64_t> tasks;
  std::function<void(int64_t step, int64_t begin, int64_t end, int64_t worker)> body;
  std::byte *workspace = nullptr;

  void runOn(const Executable &executable) { executable.run(std::array<void *, 1>{this}); }
};

void enter(void *const *buffers, const void *const *, void *workspace, abi::ParallelFor parallelFor,
           void *context, const int64_t *) {
  using Step = std::pair<Script *, int64_t>;
  auto *script = static_cast<Script *>(buffers[0]);
  script->workspace = static_cast<std::byte *>(workspace);
  abi::TaskBody body = [](const void *closure, int64_t begin, int64_t end, int64_t worker) {
    auto [owner, number] = *static_cast<const Step *>(closure);
    owner->body(number, begin, end, worker);
  };
  for (Step step{script, 0}; step.second < std::ssize(script->tasks); ++step.second)
    parallelFor(context, script->tasks[step.second], body, &step);
}

Program scripted(int64_t widestStep = 1000) {
  return {.entry = enter, .sharedBytes = 128, .scratchBytes = 64, .widestStep = widestStep};
}

/// Expects that each task runs once, after all of the step before, and that no worker runs two at a time.
void expectOrderlyCalls(const Executable &executable, int threads, int calls) {
  Script script{{1, 2, 0, 3, 7, 100, 1, 1000, 5, 2, 2, 64}};
  std::vector<std::vector<int>> runs;
  for (int64_t tasks : script.tasks)
    runs.emplace_back(tasks);
  std::vector<std::atomic<bool>> busy(threads);
  std::atomic<int> faults = 0;
  int call = 0;
  script.body = [&](int64_t step, int64_t begin, int64_t end, int64_t worker) {
    faults += busy.at(worker).exchange(true);
    faults += step > 0 && std::ranges::count(runs[step - 1], call) != std::ssize(runs[step - 1]);
    for (int64_t task = begin; task < end; ++task)
      faults += ++runs[step].at(task) != call;
    busy[worker] = false;
  };
  for (call = 1; call <= calls; ++call)
    script.runOn(executable);
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(runs.back(), std::vector(64, calls));
}

/// Allows more threads than the machine has cores.
struct Threads : testing::TestWithParam<int> {
  tbb::global_control limit{tbb::global_control::max_allowed_parallelism, 7};
  Executable executable{scripted(), GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, Threads, testing::Values(1, 2, 7));

TEST_P(Threads, RunEachTaskOnceAndStepsInOrder) { expectOrderlyCalls(executable, GetParam(), 500); }

TEST_P(Threads, ServeCallsThatOverlap) {
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller)
    callers.emplace_back([&] { expectOrderlyCalls(executable, GetParam(), 100); });
}

TEST_P(Threads, ServeCallsFromInsideTheApplicationsOwnParallelLoop) {
  tbb::parallel_for(0, 16, [&](int) { expectOrderlyCalls(executable, GetParam(), 10); });
}

// No task ends until all have begun, so this hangs unless every worker turns up, also after it has left.
TEST_P(Threads, AllTakePartInEveryCall) {
  for (int call = 0; call < 3; ++call) {
    std::latch together(GetParam());
    std::vector<int64_t> workers(GetParam(), -1);
    Script script{{GetParam()}, [&](int64_t, int64_t begin, int64_t, int64_t worker) {
                    workers[begin] = worker;
                    together.arrive_and_wait();
                  }};
    script.runOn(executable);
    for (int64_t task = 0; task < GetParam(); ++task)
      EXPECT_EQ(workers[task], task);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_P(Threads, CoverMoreTasksThan32BitsCount) {
  std::atomic<int64_t> covered = 0, lastEnd = 0;
  constexpr int64_t kTasks = (int64_t{1} << 33) + 5;
  Script script{{kTasks}, [&](int64_t, int64_t begin, int64_t end, int64_t) {
                  covered += end - begin;
                  lastEnd += end == kTasks;
                }};
  script.runOn(executable);
  EXPECT_EQ(covered, kTasks);
  EXPECT_EQ(lastEnd, 1);
}

TEST_P(Threads, AllocateNothingInAWarmCall) {
  Script script{{50, 1, 9}, [](int64_t, int64_t, int64_t, int64_t) {}};
  script.runOn(executable);
  std::byte *workspace = script.workspace;
  int64_t before = allocations;
  for (int call = 0; call < 100; ++call)
    script.runOn(executable);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(script.workspace, workspace);
}

TEST(Executable, GivesEachOverlappingCallAnAlignedWorkspaceOfItsOwn) {
  Executable executable(scripted(1), 1);
  Script inner{{1}, [](int64_t, int64_t, int64_t, int64_t) {}};
  Script outer{{1}, [&](int64_t, int64_t, int64_t, int64_t) { inner.runOn(executable); }};
  outer.runOn(executable);
  EXPECT_NE(inner.workspace, outer.workspace);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(inner.workspace) % abi::kAlignment, 0U);
}

TEST(Executable, ProfilesEachStep) {
  Script script{{1, 1, 1}, [](int64_t step, int64_t, int64_t, int64_t) {
                  std::this_thread::sleep_for(std::chrono::milliseconds(step == 1 ? 20 : 0));
                }};
  std::vector<double> seconds = Executable(scripted(), 2).profile(std::array<void *, 1>{&script});
  ASSERT_EQ(seconds.size(), 3U);
  EXPECT_GE(seconds[1], 0.02);
}

TEST(Executable, RefusesAWorkspaceThatOverflows) {
  EXPECT_THROW(Executable({.entry = enter, .sharedBytes = INT64_MAX, .scratchBytes = 1}, 1), Error);
}

TEST(Allocate, ThrowsWhenMemoryRunsOut) {
  EXPECT_THROW(allocate(int64_t{1} << 62), Error);
  EXPECT_THROW(allocate(INT64_MAX), Error);
}

} // namespace
} // namespace lamella
