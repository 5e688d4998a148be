// A process that compiles again and again keeps nothing of the models that it has dropped.
#include "tests/support/Trial.h"

#include <fstream>
#include <malloc.h>

#include <gtest/gtest.h>

namespace lamella::test {
namespace {

struct Footprint {
  static Footprint now() {
    const struct mallinfo2 heap = mallinfo2();
    Footprint footprint{int64_t(heap.uordblks + heap.hblkhd)};
    // Generated code is executable, and has no file.
    std::ifstream mappings("/proc/self/maps");
    for (std::string line; std::getline(mappings, line);)
      footprint.codeMappings +=
          line.find(" r-x") != std::string::npos && line.find('/') == std::string::npos ? 1 : 0;
    return footprint;
  }

  int64_t heapBytes = 0, codeMappings = 0;
};

/// `compile` takes a size.
void expectFlat(const std::function<void(int64_t)> &compile) {
  // The allocator counts the blocks in its threads' caches as in use, and those come and go.
  constexpr int64_t kWarmUps = 20, kNoiseBytes = 256 << 10;
  auto compileUpTo = [&](int64_t last) {
    for (int64_t number = last; number >= 1; --number)
      compile(number);
  };
  // Both runs end alike, so that what a model rightly keeps of its last sizes is the same.
  compileUpTo(kWarmUps);
  const Footprint before = Footprint::now();
  compileUpTo(int64_t{50} * effort());
  const Footprint after = Footprint::now();
  testing::Test::RecordProperty("grown_bytes", std::to_string(after.heapBytes - before.heapBytes));
  EXPECT_LE(after.heapBytes, before.heapBytes + kNoiseBytes);
  EXPECT_LE(after.codeMappings, before.codeMappings);
}

Tensor ones(const Index &shape) {
  Tensor tensor(shape);
  std::ranges::fill(tensor.values(), 1);
  return tensor;
}

TEST(Memory, StaysFlatOverNewGraphs) {
  expectFlat([](int64_t length) {
    Graph graph;
    graph.output("y", relu(conv(graph.input("x", {1, 2, length}), graph.constant(ones({1, 2, 1})))));
    EXPECT_EQ(graph.compile().run({{"x", ones({1, 2, length})}}).at("y").get(length - 1), 2);
  });
}

TEST(Memory, StaysFlatOverOneGraphCompiledAgain) {
  Graph graph;
  graph.output("y", graph.input("x", {4096}) + exp(graph.constant(Tensor({4096}))));
  expectFlat([&](int64_t) { EXPECT_EQ(graph.compile().run({{"x", ones({4096})}}).at("y").get(0), 2); });
}

TEST(Memory, StaysFlatOverTheSizesOfADimensionThatCannotStayOpen) {
  Graph graph;
  graph.output(
      "y", pad(graph.input("x", {1, 1, graph.dimension("T", 4)}), {.padding = 1, .mode = PadMode::circular}));
  const Model model = graph.compile();
  ASSERT_FALSE(model.plan().dimensions.front().isOpen());
  expectFlat([&](int64_t length) {
    EXPECT_EQ(model.run({{"x", ones({1, 1, length})}}).at("y").get(length + 1), 1);
  });
}

} // namespace
} // namespace lamella::test
