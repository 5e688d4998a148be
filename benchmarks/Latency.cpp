// What a warm call costs when there is almost nothing to compute.
#include "benchmarks/Timing.h"

#include <cstdio>

using namespace lamella;
using namespace lamella::benchmarks;

namespace {

void report(const char *name, const std::function<Value(Graph &, const Value &)> &body) {
  Graph graph;
  Tensor x = randomTensor({1, 8, 4, 4}), y(x.shape());
  graph.output("y", body(graph, graph.input("x", x.shape())));
  Model model = graph.compile();
  // Reading the clock would be a good part of one call.
  constexpr int kCalls = 1000;
  double seconds = medianSeconds([&] {
    for (int call = 0; call < kCalls; ++call)
      model.run({x.data()}, {y.data()});
  });
  std::printf("%-28s %6.3f us a call, on %d threads\n", name, 1e6 * seconds / kCalls, model.threads());
}

} // namespace

int main() {
  report("relu", [](Graph &, const Value &x) { return relu(x); });
  report("3x3 conv, group norm, SiLU", [](Graph &graph, const Value &x) {
    return silu(
        groupNorm(conv(x, graph.constant(randomTensor({8, 8, 3, 3})), {.padding = 1}), {.groups = 2}));
  });
}
