// Calls and compilations side by side.
#include "tests/frontend/Fixtures.h"
#include "tests/support/Terms.h"

#include <cstring>
#include <thread>

namespace lamella::test {
namespace {

constexpr int kThreads = 8;

/// The same for the same `channels`, with an open length.
Graph network(int64_t channels) {
  Trial trial;
  const Term x = trial.input(trial.data({1, 8, 32}), {1, 8, trial.graph.dimension("T", 32)});
  const Term y = conv(trial, x, {channels, centred(x, 3)});
  trial.output(deconv(trial, map("silu", {groupNorm(y, moments(y, 2))}), {4, {{4, 2, 1, 1, 1}}}));
  return trial.graph;
}

struct Threads : InFolder {
  Threads() {
    Trial trial;
    for (int thread = 0; thread < kThreads; ++thread) {
      const Array values = trial.data({1, 8, 3 + 500 * thread});
      inputs.push_back(
          Tensor::of(values.shape, std::vector<float>(values.values.begin(), values.values.end())));
    }
  }

  std::string bitsOf(const Model &model, int input) const {
    const Tensor y = model.run({{"x0", inputs[input]}}).at("y0");
    return {static_cast<const char *>(y.data()), size_t(y.bytes())};
  }

  std::vector<Tensor> inputs;
};

TEST_F(Threads, CallOneModelAndCompileOthersWithTheSameBitsAsAlone) {
  constexpr int kCallsBetweenCompilations = 200;
  const Model shared = network(32).compile();
  std::vector<std::string> ofShared;
  for (int input = 0; input < kThreads; ++input)
    ofShared.push_back(bitsOf(shared, input));
  const std::vector<std::string> ofOthers{bitsOf(network(6).compile(), 1), bitsOf(network(16).compile(), 1)};

  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = thread; round < thread + effort(); ++round) {
        const Graph graph = network(round % 2 == 0 ? 6 : 16);
        const std::string library = "model" + std::to_string(thread) + ".so";
        const bool isAheadOfTime = round % 3 == 0;
        if (isAheadOfTime)
          writeLibrary(graph, library);
        const Model other = isAheadOfTime ? Model::load(library) : graph.compile({.threads = 1 + round % 4});
        for (int call = round; call < round + kCallsBetweenCompilations; ++call) {
          ASSERT_TRUE(bitsOf(shared, call % kThreads) == ofShared[call % kThreads]);
          ASSERT_TRUE(bitsOf(other, 1) == ofOthers[round % 2]);
        }
      }
    });
  }
}

} // namespace
} // namespace lamella::test
