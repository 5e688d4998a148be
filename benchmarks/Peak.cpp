// The machine's limits, and how near large direct convs come to them.
#include "benchmarks/Machine.h"
#include "benchmarks/Timing.h"

#include <cmath>
#include <cstdio>

using namespace lamella;
using namespace lamella::benchmarks;

int main() {
  double peak = peakFlops();
  std::printf("FMA peak: %.1f GFLOP/s\n", peak / 1e9);
  for (int64_t mebibytes : {1, 8, 512}) {
    int64_t bytes = mebibytes << 20;
    std::printf("%4ld MiB: read %6.1f GB/s, copy %6.1f GB/s\n", mebibytes,
                double(bytes) / streamSeconds(bytes, 0) / 1e9,
                double(bytes) / streamSeconds(bytes / 2, bytes / 2) / 1e9);
  }

  std::string layout = "nChw" + std::to_string(kLanes) + "c";
  for (auto [channels, size] : {std::pair<int64_t, int64_t>(64, 128), {128, 64}, {256, 56}}) {
    // With no padding, every operation that is counted is also done.
    Graph graph;
    Value x = graph.input("x", {1, channels, size + 2, size + 2}, {.layout = layout});
    graph.output("y", conv(x, graph.constant(randomTensor({channels, channels, 3, 3}))), {.layout = layout});
    Model model = graph.compile({.algorithm = Algorithm::direct});
    // The clock drifts, so the conv and the peak take turns, and the best of each counts.
    Tensor input = randomTensor(model.inputs()[0].storedShape), output(model.outputs()[0].storedShape);
    double seconds = INFINITY;
    peak = 0;
    for (int turn = 0; turn < 3; ++turn) {
      peak = std::max(peak, peakFlops());
      seconds = std::min(seconds, medianSeconds(model, input, output));
    }
    double flops = double(2 * 9 * channels * channels * size * size) / seconds;
    std::printf(
        "direct 3x3 conv, %3ld channels at %3ld x %3ld, %d threads: %.1f GFLOP/s, %.0f%% of the peak\n",
        channels, size, size, model.threads(), flops / 1e9, 100 * flops / peak);
  }
}
