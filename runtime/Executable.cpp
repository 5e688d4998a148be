#include "runtime/Executable.h"

#include "lamella/Model.h"
#include "runtime/Memory.h"
#include "runtime/Pool.h"
#include "runtime/Team.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <sched.h>
#include <thread>

#include <oneapi/tbb/global_control.h>

namespace lamella {
namespace {

/// The teams of one size. Executables share them, so that when two models take turns, the members that linger
/// after one's call serve the other's. A member may turn up at any time, so no team is ever destroyed. The
/// arena goes with the last executable, so that an application can shut oneTBB down.
struct Crew {
  using Teams = Pool<std::unique_ptr<Team>>;
  Crew(int size, Teams &teams) : arena(size), teams(teams) {}

  static std::shared_ptr<Crew> ofSize(int size) {
    static std::mutex mutex;
    static auto &all = *new std::map<int, std::pair<std::weak_ptr<Crew>, Teams>>;
    std::scoped_lock lock(mutex);
    auto &[known, teams] = all[size];
    std::shared_ptr<Crew> crew = known.lock();
    if (!crew)
      known = crew = std::make_shared<Crew>(size, teams);
    return crew;
  }

  tbb::task_arena arena;
  Teams &teams;
};

/// oneTBB's own limit is the number of cores, unless the application has set another.
int usefulWorkers(int threads, int64_t widestStep) {
  int64_t wanted = std::min<int64_t>(threads, widestStep);
  if (wanted <= 1)
    return 1;
  return int(std::min<size_t>(
      wanted, tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism)));
}

void runInline(void *, int64_t tasks, abi::TaskBody body, const void *closure) {
  if (tasks > 0)
    body(closure, 0, tasks, 0);
}

/// Wraps a `ParallelFor`, and times each step.
struct Stopwatch {
  static void parallelFor(void *context, int64_t tasks, abi::TaskBody body, const void *closure) {
    auto &self = *static_cast<Stopwatch *>(context);
    auto start = std::chrono::steady_clock::now();
    self.inner(self.innerContext, tasks, body, closure);
    self.afterStep(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  abi::ParallelFor inner;
  void *innerContext;
  const std::function<void(double)> &afterStep;
};

} // namespace

int availableCores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                      : std::thread::hardware_concurrency();
  // A container may see every core and yet be given the time of a few. With no limit, the quota reads "max".
  int64_t quota = 0, period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
  return int(std::max<int64_t>(cores, 1));
}

int resolveThreads(int threads) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("error: expected up to " + std::to_string(kMaxThreads) + " threads, found " +
                std::to_string(threads));
  return threads > 0 ? threads : availableCores();
}

struct Executable::State {
  State(Program source, int threads)
      : program(std::move(source)), workers(usefulWorkers(threads, program.widestStep)),
        crew(workers > 1 ? Crew::ofSize(workers) : nullptr) {
    workspaceBytes(program.sharedBytes);
  }

  struct Workspace {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  int64_t workspaceBytes(int64_t sharedBytes) const {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(program.scratchBytes, workers, &bytes) ||
        __builtin_add_overflow(bytes, sharedBytes, &bytes))
      throw Error("error: the model's workspace is too large to address");
    return bytes;
  }

  /// Calls `enter(workspace, parallelFor, context, sizes)` with a workspace and a team of its own.
  template <typename Enter> void call(std::optional<Sizing> given, Enter enter) {
    const Sizing sizing = given.value_or(Sizing{nullptr, program.sharedBytes});
    Pool<Workspace>::Loan loan(workspaces, [] { return Workspace(); });
    Workspace &workspace = *loan;
    if (const int64_t bytes = workspaceBytes(sizing.sharedBytes);
        !workspace.memory || bytes > workspace.bytes) {
      // Sizes that creep upwards would otherwise fault in fresh pages at every call.
      const int64_t roomy = std::max(bytes, workspace.bytes + workspace.bytes / 2);
      workspace = {};
      workspace = {allocate(roomy), roomy};
    }
    if (!crew)
      return enter(workspace.memory.get(), runInline, nullptr, sizing.sizes);
    Crew::Teams::Loan team(crew->teams, [&] { return std::make_unique<Team>(workers); });
    Team::Shift shift(**team, crew->arena);
    enter(workspace.memory.get(), Team::parallelFor, (*team).get(), sizing.sizes);
  }

  Program program;
  int workers;
  std::shared_ptr<Crew> crew; // null with one worker
  Pool<Workspace> workspaces;
};

Executable::Executable(Program program, int threads)
    : state(std::make_unique<State>(std::move(program), threads)) {}

Executable::~Executable() = default;

void Executable::run(std::span<void *const> buffers, std::optional<Sizing> sizing) const {
  state->call(sizing,
              [&](void *workspace, abi::ParallelFor parallelFor, void *context, const int64_t *sizes) {
                state->program.entry(buffers.data(), state->program.constants.data(), workspace, parallelFor,
                                     context, sizes);
              });
}

void Executable::runInSteps(std::span<void *const> buffers, const std::function<void(double)> &afterStep,
                            std::optional<Sizing> sizing) const {
  state->call(sizing,
              [&](void *workspace, abi::ParallelFor parallelFor, void *context, const int64_t *sizes) {
                Stopwatch stopwatch{parallelFor, context, afterStep};
                state->program.entry(buffers.data(), state->program.constants.data(), workspace,
                                     Stopwatch::parallelFor, &stopwatch, sizes);
              });
}

std::vector<double> Executable::profile(std::span<void *const> buffers, std::optional<Sizing> sizing) const {
  std::vector<double> seconds;
  runInSteps(buffers, [&](double taken) { seconds.push_back(taken); }, sizing);
  return seconds;
}

} // namespace lamella
