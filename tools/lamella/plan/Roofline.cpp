#include "tools/lamella/plan/Roofline.h"

#include "lamella/Operations.h"
#include "tools/common/Timing.h"

namespace lamella::cli {
namespace {

double bestSeconds(const Graph &graph, const CompileOptions &options) {
  const Model model = graph.compile({.cpu = options.cpu, .threads = options.threads});
  const TensorMap inputs{{"x", Tensor(model.inputs().front().storedShape)}};
  return std::ranges::min(timeCalls(model, Call(model, inputs), {3, 0.1}));
}

double peakFlops(const CompileOptions &options) {
  constexpr int64_t kChannels = 256, kSize = 56;
  const int64_t samples = (options.threads + 3) / 4;
  Graph graph;
  // With no padding, every operation that is counted is also done.
  const Value x = graph.input("x", {samples, kChannels, kSize + 2, kSize + 2}, {.layout = "nChw16c"});
  const Value weight = graph.constant(Tensor({kChannels, kChannels, 3, 3}));
  graph.output("y", conv(x, weight, {.algorithm = Algorithm::direct}), {.layout = "nChw16c"});
  return double(samples * kChannels * kChannels * kSize * kSize * 9 * 2) / bestSeconds(graph, options);
}

double bandwidth(int64_t bytes, const CompileOptions &options) {
  Graph graph;
  graph.output("y", relu(graph.input("x", {bytes / 2 / int64_t(sizeof(float))})));
  return double(bytes) / bestSeconds(graph, options);
}

} // namespace

Roofline Roofline::measure(const CompileOptions &options) {
  Roofline roofline{.flopsPerSecond = peakFlops(options)};
  for (int64_t mebibytes : {1, 8, 64, 512})
    roofline.bytesPerSecond[mebibytes << 20] = bandwidth(mebibytes << 20, options);
  return roofline;
}

double Roofline::leastSeconds(const KernelSummary &kernel) const {
  // Less data is never slower to move, so the size below the kernel's gives a bound.
  auto rate = bytesPerSecond.upper_bound(int64_t(kernel.bytes));
  if (rate != bytesPerSecond.begin())
    --rate;
  return std::max(kernel.flops / flopsPerSecond, kernel.bytes / rate->second);
}

} // namespace lamella::cli
