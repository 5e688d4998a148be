#include "tools/lamella/Commands.h"
#include "tools/lamella/Json.h"
#include "tools/lamella/Text.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace lamella::cli {
namespace {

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

template <typename Work> void repeat(Effort effort, Work work) {
  Stopwatch total;
  for (int64_t call = 0; call < effort.calls || total.seconds() < effort.seconds; ++call)
    work();
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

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

struct KernelTime {
  const KernelSummary &kernel;
  double seconds;

  /// In units of 10^9 a second.
  double rate(double amount) const { return seconds > 0 ? amount / seconds / 1e9 : 0; }
};

struct Report {
  double loadSeconds = 0, compileSeconds = 0;
  std::vector<double> calls;
  std::vector<KernelTime> kernels;
};

std::vector<KernelTime> profile(const Model &model, const Call &call, Effort effort) {
  std::vector<std::vector<double>> samples(model.plan().kernels.size());
  repeat(effort, [&] {
    std::vector<double> seconds = model.profile(call.inputs, call.outputs);
    for (size_t k = 0; k < samples.size(); ++k)
      samples[k].push_back(seconds[k]);
  });
  std::vector<KernelTime> times;
  times.reserve(samples.size());
  for (size_t k = 0; k < samples.size(); ++k)
    times.push_back({model.plan().kernels[k], median(samples[k])});
  return times;
}

void printJson(const Model &model, const Report &report) {
  Json json{{"median_ms", 1e3 * median(report.calls)},
            {"min_ms", 1e3 * std::ranges::min(report.calls)},
            {"max_ms", 1e3 * std::ranges::max(report.calls)},
            {"iterations", report.calls.size()},
            {"load_ms", 1e3 * report.loadSeconds},
            {"compile_ms", 1e3 * report.compileSeconds},
            {"cpu", model.plan().cpu},
            {"threads", model.threads()}};
  for (const KernelTime &time : report.kernels)
    json["kernels"].push_back({{"nodes", time.kernel.nodes},
                               {"algorithm", time.kernel.algorithm},
                               {"median_ms", 1e3 * time.seconds},
                               {"gflops", time.rate(time.kernel.flops)},
                               {"gb_per_s", time.rate(time.kernel.bytes)}});
  print(json);
}

void printProfile(const std::vector<KernelTime> &times) {
  double total = 0;
  for (const KernelTime &time : times)
    total += time.seconds;
  Table table("rrrrrlll", {"#", "ms", "share", "GFLOP/s", "GB/s", "shape", "algorithm", "nodes"});
  for (size_t k = 0; k < times.size(); ++k) {
    const auto &[kernel, seconds] = times[k];
    table.addRow({std::to_string(k), fixed(1e3 * seconds, 3),
                  fixed(total > 0 ? 100 * seconds / total : 0, 1) + "%",
                  fixed(times[k].rate(kernel.flops), 1), fixed(times[k].rate(kernel.bytes), 1),
                  formatShape(kernel.shape), kernel.algorithm, joined(kernel.nodes)});
  }
  table.print(std::cout);
  std::cout << "GFLOP/s counts the operations of the direct algorithm.\n\n";
}

void printText(const Model &model, const Report &report) {
  if (!report.kernels.empty())
    printProfile(report.kernels);
  auto ms = [](double seconds) { return fixed(1e3 * seconds, seconds < 1e-4 ? 5 : 3); };
  std::cout << "median " << ms(median(report.calls)) << " ms, from " << ms(std::ranges::min(report.calls))
            << " to " << ms(std::ranges::max(report.calls)) << " over "
            << counted(std::ssize(report.calls), "call") << '\n'
            << "compiled in " << fixed(1e3 * report.compileSeconds, 0) << " ms for " << model.plan().cpu
            << ", " << counted(model.threads(), "thread") << '\n';
}

} // namespace

void bench(const Request &request) {
  Report report;
  Stopwatch loading;
  LoadedModel loaded(request);
  report.loadSeconds = loading.seconds();
  Stopwatch compiling;
  Model model = loaded.graph().compile(request.compile);
  report.compileSeconds = compiling.seconds();

  TensorMap inputs = loaded.inputs(/*random=*/true);
  Call call(model, inputs);
  repeat(kWarmUp, [&] { model.run(call.inputs, call.outputs); });
  Effort effort = request.iterations > 0 ? Effort{request.iterations, 0} : kMeasurement;
  repeat(effort, [&] {
    Stopwatch one;
    model.run(call.inputs, call.outputs);
    report.calls.push_back(one.seconds());
  });
  if (request.profile)
    report.kernels = profile(model, call, effort);
  (request.json ? printJson : printText)(model, report);
}

} // namespace lamella::cli
