// Timing calls of a model.
#pragma once

#include "lamella/Model.h"
#include "tools/common/Progress.h"
#include "tools/common/Text.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace lamella::cli {

/// Work is repeated until it has met both of these.
struct Effort {
  int64_t calls;
  double seconds;
};
/// Long enough for every page to be touched, the workers to wake and the clock rate to settle.
constexpr Effort kWarmUp{2, 0.15};
constexpr Effort kMeasurement{5, 0.5};

class Stopwatch {
public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start).count(); }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

/// Shows its progress, as `step`, between the calls.
template <typename Work> void repeat(std::string_view step, Effort effort, Work work) {
  constexpr int64_t kWhole = 1000;
  Stopwatch total;
  for (int64_t call = 0;; ++call) {
    int64_t done = call * kWhole / effort.calls;
    if (effort.seconds > 0)
      done = std::min(done, int64_t(kWhole * total.seconds() / effort.seconds));
    showProgress(step, done, kWhole);
    if (done >= kWhole)
      return;
    work();
  }
}

inline double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

/// With more decimals for a short time.
inline std::string milliseconds(double seconds) { return fixed(1e3 * seconds, seconds < 1e-4 ? 5 : 3); }

/// The caller's arrays, as the positional call takes them.
struct Call {
  Call(const Model &model, const TensorMap &given) {
    for (const Port &port : model.inputs())
      inputs.push_back(given.at(port.name).data());
    for (const Port &port : model.outputs())
      outputs.push_back(port.overwrites ? nullptr
                                        : results.emplace_back(port.storedShape, port.dtype).data());
  }

  std::vector<Tensor> results;
  std::vector<const void *> inputs;
  std::vector<void *> outputs;
};

/// Warms up, and returns the seconds that each call took.
inline std::vector<double> timeCalls(const Model &model, const Call &call, Effort effort) {
  repeat("warming up", kWarmUp, [&] { model.run(call.inputs, call.outputs); });
  std::vector<double> seconds;
  repeat("timing", effort, [&] {
    Stopwatch watch;
    model.run(call.inputs, call.outputs);
    seconds.push_back(watch.seconds());
  });
  return seconds;
}

/// The median seconds of each kernel of the model's plan.
inline std::vector<double> timeKernels(const Model &model, const Call &call, Effort effort) {
  std::vector<std::vector<double>> samples(model.plan().kernels.size());
  repeat("timing each kernel", effort, [&] {
    std::vector<double> seconds = model.profile(call.inputs, call.outputs);
    for (size_t k = 0; k < samples.size(); ++k)
      samples[k].push_back(seconds[k]);
  });
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

} // namespace lamella::cli
