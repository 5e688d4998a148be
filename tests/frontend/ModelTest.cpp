#include "tests/frontend/Fixtures.h"

#include <array>
#include <numeric>
#include <thread>

namespace lamella::test {
namespace {

/// The graph and its weights are gone before the model runs.
Model sumAndProduct() {
  Graph graph;
  Value a = graph.input("a", {4}), b = graph.input("b", {4});
  graph.output("sum", a + b);
  graph.output("product", a * graph.constant(Tensor::of({4}, {1, 10, 100, 1000})));
  return graph.compile();
}

Model accumulator() {
  Graph graph;
  Value step = graph.input("step", {2}), total = graph.input("total", {2});
  graph.output("next", total + step, {.overwrites = total});
  return graph.compile();
}

TEST(Model, MovesIntegersThatF32CannotHold) {
  const std::vector<int32_t> values{16777217, -2147483647, 1, -1};
  Graph graph;
  graph.output("y", transpose(graph.input("x", {2, 2}, {.dtype = DType::s32}), {1, 0}));
  std::array<int32_t, 4> moved{};
  graph.compile().run({values.data()}, {moved.data()});
  EXPECT_EQ(moved, (std::array{16777217, 1, -2147483647, -1}));
}

TEST(Model, RunsOnTheCallersBuffers) {
  Model model = sumAndProduct();
  std::array<float, 4> a{1, 2, 3, 4}, sum{}, product{};
  model.run({a.data(), a.data()}, {sum.data(), product.data()});
  EXPECT_THAT(sum, ElementsAre(2, 4, 6, 8));
  EXPECT_THAT(product, ElementsAre(1, 20, 300, 4000));
}

TEST(Model, RunsOnNamedTensors) {
  Model model = sumAndProduct();
  Tensor a = Tensor::of({4}, {1, 2, 3, 4});
  EXPECT_THAT(valuesOf(model.run({{"a", a}, {"b", a}}).at("sum")), ElementsAre(2, 4, 6, 8));
  EXPECT_EQ(errorOf([&] { model.run({{"a", a}}); }), "error: input 'b' is not given");
  EXPECT_THAT(errorOf([&] { model.run({{"a", a}, {"b", Tensor({2, 2})}}); }),
              HasSubstr("'b' to have shape [4], found [2, 2]"));
  EXPECT_THAT(errorOf([&] { model.run({{"a", a}, {"b", Tensor({4}, DType::s32)}}); }),
              HasSubstr("'b' to have dtype f32, found s32"));
}

TEST(Model, ReusesTheMemoryOfAResultOnlyOnceItIsLetGo) {
  Graph graph;
  graph.output("y", -graph.input("x", {2}));
  std::optional<Model> model = graph.compile();
  auto negate = [&](float x) { return model->run({{"x", Tensor::of<float>({2}, {x, x})}}).at("y"); };
  Tensor first = negate(1);
  const Tensor second = negate(2);
  EXPECT_EQ(first.get(0), -1);
  const void *memory = std::exchange(first, {}).data();
  const Tensor another({2}), third = negate(3);
  EXPECT_EQ(third.data(), memory);
  EXPECT_THROW(model->newOutput(1), Error);
  model.reset();
  EXPECT_EQ(second.get(1), -2);
  EXPECT_EQ(third.get(1), -3);
}

// A result this large is stored past the caches, which only aligned addresses allow.
TEST(Model, WritesAVastResultAtAnyAlignment) {
  constexpr int64_t kCount = 1 << 23;
  Graph graph;
  graph.output("y", -graph.input("x", {kCount}));
  const Model model = graph.compile();
  const Tensor x({kCount}), room({kCount + 1});
  std::iota(x.values().begin(), x.values().end(), 1.0F);
  for (size_t skipped : {0, 1}) {
    const std::span<float> y = room.values().subspan(skipped, kCount);
    model.run({x.data()}, {y.data()});
    EXPECT_TRUE(std::ranges::equal(x.values(), y, {}, std::negate()));
  }
}

TEST(Model, RefusesMissingAndOverlappingBuffers) {
  Model model = sumAndProduct();
  std::array<float, 32> memory{};
  auto call = [&](int a, int b, int sum, int product) {
    return errorOf([&] { model.run({&memory[a], &memory[b]}, {&memory[sum], &memory[product]}); });
  };
  EXPECT_EQ(call(0, 2, 6, 10), "no error");
  EXPECT_THAT(call(0, 4, 8, 11), HasSubstr("output 'sum' and output 'product' overlap"));
  EXPECT_THAT(call(0, 20, 8, 17), HasSubstr("output 'product' and input 'b' overlap"));
  EXPECT_THAT(call(0, 20, 3, 10), HasSubstr("input 'a' and output 'sum' overlap"));
  EXPECT_THAT(errorOf([&] { model.run({&memory[0], nullptr}, {&memory[4], &memory[8]}); }),
              HasSubstr("input 'b' is null"));
  EXPECT_THAT(errorOf([&] { model.run({&memory[0]}, {&memory[4]}); }),
              HasSubstr("expected 2 inputs and 2 outputs, found 1 and 1"));
}

TEST(Model, WritesIntoTheInputThatAnOutputOverwrites) {
  Model model = accumulator();
  std::array<float, 2> step{1, 2}, total{10, 20}, other{};
  model.run({step.data(), total.data()}, {total.data()});
  model.run({step.data(), total.data()}, {nullptr});
  model.run({{"step", Tensor::borrow({2}, step.data())}, {"total", Tensor::borrow({2}, total.data())}});
  EXPECT_THAT(total, ElementsAre(13, 26));
  EXPECT_THAT(errorOf([&] { model.run({step.data(), total.data()}, {other.data()}); }),
              HasSubstr("must be that input's"));
  EXPECT_THAT(errorOf([&] { model.run({total.data(), total.data()}, {nullptr}); }), HasSubstr("overlap"));
}

TEST(Model, CallsMayOverlap) {
  Model model = accumulator();
  std::array<std::array<float, 2>, 4> totals{};
  {
    std::vector<std::jthread> callers;
    for (auto &total : totals)
      callers.emplace_back([&] {
        std::array<float, 2> step{1, 2};
        for (int call = 0; call < 1000; ++call)
          model.run({step.data(), total.data()}, {nullptr});
      });
  }
  EXPECT_THAT(totals, testing::Each(ElementsAre(1000, 2000)));
}

TEST(Model, AGraphMayGrowAndBeCompiledAgain) {
  Graph graph;
  Value x = graph.input("x", {1});
  graph.output("twice", x * 2);
  Model first = graph.compile();
  graph.output("same", x);
  graph.output("three", graph.constant(3));
  TensorMap inputs{{"x", Tensor::of({1}, {5})}}, results = graph.compile().run(inputs);
  EXPECT_EQ(first.run(inputs).size(), 1);
  EXPECT_EQ(results.at("twice").get(0), 10);
  EXPECT_EQ(results.at("same").get(0), 5);
  EXPECT_EQ(results.at("three").get(0), 3);
}

TEST(Model, AnEmptyOutputMayHaveALayout) {
  Graph graph;
  graph.output("y", relu(graph.input("x", {0, 3, 4})), {.layout = "nCw8c"});
  EXPECT_THAT(graph.compile().run({{"x", Tensor({0, 3, 4})}}).at("y").shape(), ElementsAre(0, 1, 4, 8));
}

TEST(Model, ProfilesEachKernel) {
  Model model = sumAndProduct();
  std::array<float, 4> a{}, sum{}, product{};
  std::vector<double> seconds = model.profile(std::array<const void *, 2>{a.data(), a.data()},
                                              std::array<void *, 2>{sum.data(), product.data()});
  ASSERT_FALSE(seconds.empty());
  EXPECT_EQ(seconds.size(), model.plan().kernels.size());
  EXPECT_THAT(seconds, testing::Each(testing::Gt(0)));
}

} // namespace
} // namespace lamella::test
