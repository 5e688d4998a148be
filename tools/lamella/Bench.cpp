#include "tools/common/Text.h"
#include "tools/common/Timing.h"
#include "tools/lamella/Commands.h"
#include "tools/lamella/Json.h"

#include <algorithm>
#include <numeric>

namespace lamella::cli {
namespace {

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
  std::vector<KernelTime> times;
  for (double seconds : timeKernels(model, call, effort))
    times.push_back({model.plan().kernels[times.size()], seconds});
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
  for (const std::string &line : table.lines())
    std::cout << line << '\n';
  std::cout << "GFLOP/s counts the operations of the direct algorithm.\n\n";
}

void printText(const Model &model, const Report &report) {
  if (!report.kernels.empty())
    printProfile(report.kernels);
  std::cout << "median " << milliseconds(median(report.calls)) << " ms, from "
            << milliseconds(std::ranges::min(report.calls)) << " to "
            << milliseconds(std::ranges::max(report.calls)) << " over "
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
  Model model = loaded.sized(loaded.graph().compile(request.compile));
  report.compileSeconds = compiling.seconds();

  TensorMap inputs = loaded.inputs(model.inputs(), /*random=*/true);
  Call call(model, inputs);
  Effort effort = request.iterations > 0 ? Effort{request.iterations, 0} : kMeasurement;
  report.calls = timeCalls(model, call, effort);
  if (request.profile)
    report.kernels = profile(model, call, effort);
  (request.json ? printJson : printText)(model, report);
}

} // namespace lamella::cli
