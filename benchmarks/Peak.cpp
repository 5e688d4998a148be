// The machine's limits, and how near large direct convs come to them.
#include "benchmarks/Machine.h"
#include "benchmarks/Timing.h"
#include "runtime/Random.h"

#include <cmath>
#include <cstdio>

using namespace lamella;
using namespace lamella::benchmarks;

namespace {

Tensor filled(const std::vector<int64_t> &shape, DType dtype) {
  Tensor tensor(shape, dtype);
  fillRandom(tensor, "peak", 1);
  return tensor;
}

// With no padding, every operation that is counted is also done.
Model directConv(DType dtype, int64_t channels, int64_t size) {
  const std::string layout = "nChw" + std::to_string(kLanes) + "c";
  Graph graph;
  const Value x =
      graph.input("x", {1, channels, size + 2, size + 2}, {dtype == DType::s8 ? DType::u8 : dtype, layout});
  const Value weight = graph.constant(filled({channels, channels, 3, 3}, dtype));
  graph.output("y",
               dtype == DType::s8
                   ? quantize(conv(dequantize(x, {0.1}), dequantize(weight, {0.1})), DType::u8, {0.3})
                   : conv(x, weight),
               {.layout = layout});
  return graph.compile({.algorithm = Algorithm::direct});
}

void compareWithPeak(DType dtype, int64_t channels, int64_t size) {
  const Model model = directConv(dtype, channels, size);
  const Port &in = model.inputs()[0], &out = model.outputs()[0];
  const Tensor input = filled(in.storedShape, in.dtype), output(out.storedShape, out.dtype);
  // The clock drifts, so the conv and the peak take turns, and the best of each counts.
  double seconds = INFINITY, peak = 0;
  for (int turn = 0; turn < 2; ++turn) {
    peak = std::max(peak, peakFlops(dtype));
    seconds = std::min(seconds, medianSeconds(model, input, output));
  }
  const double flops = double(2 * 9 * channels * channels * size * size) / seconds;
  std::printf("direct 3x3 conv in %-4s, %3ld channels at %3ld x %3ld, %d threads: %6.1f GOP/s, %.0f%% of the "
              "peak of %.1f\n",
              std::string(dtypeName(dtype)).c_str(), channels, size, size, model.threads(), flops / 1e9,
              100 * flops / peak, peak / 1e9);
}

} // namespace

int main() {
  for (int64_t mebibytes : {1, 8, 512}) {
    int64_t bytes = mebibytes << 20;
    std::printf("%4ld MiB: read %6.1f GB/s, copy %6.1f GB/s\n", mebibytes,
                double(bytes) / streamSeconds(bytes, 0) / 1e9,
                double(bytes) / streamSeconds(bytes / 2, bytes / 2) / 1e9);
  }
  for (DType dtype : {DType::f32, DType::bf16, DType::s8})
    if (peakFlops(dtype) > 0)
      for (auto [channels, size] : {std::pair<int64_t, int64_t>(64, 128), {128, 64}, {256, 56}})
        compareWithPeak(dtype, channels, size);
}
