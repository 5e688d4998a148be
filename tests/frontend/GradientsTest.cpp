#include "tests/frontend/Fixtures.h"

namespace lamella::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;
using Floats = std::vector<float>;

std::vector<double> evaluate(Graph graph, const Value &value) {
  const std::string name = "output" + std::to_string(graph.outputs().size());
  graph.output(name, value);
  return valuesOf(graph.compile().run(TensorMap()).at(name));
}

struct Backward : testing::Test {
  Value row(const Floats &values) { return graph.constant(Tensor::of({1, 1, std::ssize(values)}, values)); }
  Graph graph;
};

TEST_F(Backward, RunsEachPrimitiveAlone) {
  const Value large = row({1, 2, 3, 4, 5}), small = row({10, 100}), taps = row({1, 2, 3});
  const ConvOptions options{.stride = 2};
  EXPECT_THAT(evaluate(graph, convBackwardData(small, taps, {1, 1, 6}, options)),
              ElementsAre(10, 20, 130, 200, 300, 0));
  EXPECT_THAT(evaluate(graph, convBackwardWeight(small, large, {1, 1, 3}, options)),
              ElementsAre(310, 420, 530));
  EXPECT_THAT(evaluate(graph, deconvBackwardData(large, taps, {1, 1, 2}, options)), ElementsAre(14, 26));
  EXPECT_THAT(evaluate(graph, deconvBackwardWeight(large, small, {1, 1, 3}, options)),
              ElementsAre(310, 420, 530));
  EXPECT_THAT(evaluate(graph, resampleBackward(row({1, 2, 3, 4}), {1, 1, 2}, {.scale = 2})),
              ElementsAre(3, 7));
}

TEST_F(Backward, RunsNoForwardPassForAPrimitive) {
  const Value dy = graph.input("dy", {1, 16, 6, 6}), weight = graph.constant(Tensor({16, 16, 3, 3}));
  graph.output("dx", convBackwardData(dy, weight, {1, 16, 8, 8}, {}, {"layer"}));
  const PlanSummary plan = graph.plan();
  ASSERT_EQ(plan.kernels.size(), 1);
  EXPECT_THAT(plan.kernels[0].nodes, ElementsAre("grad.layer"));
}

TEST_F(Backward, FlowsThroughSavedStatisticsAlone) {
  const Value x = row({-1, -1, 1, 1}), dy = row({4, 0, 0, 0});
  GroupNormOptions options{.bias = graph.constant(Tensor({1})),
                           .mean = graph.constant(Tensor({1, 1})),
                           .variance = graph.constant(Tensor::of({1, 1}, Floats{1})),
                           .eps = 0};
  EXPECT_THAT(evaluate(graph, groupNormBackward(dy, x, options).input), ElementsAre(4, 0, 0, 0));
  options.savedStatistics = true;
  const GroupNormGradients found = groupNormBackward(dy, x, options);
  EXPECT_THAT(evaluate(graph, found.input), Pointwise(DoubleNear(1e-6), {2, -2, 0, 0}));
  EXPECT_THAT(evaluate(graph, found.bias), ElementsAre(4));
  EXPECT_FALSE(found.weight);
}

TEST_F(Backward, BreaksTiesAsPyTorchDoes) {
  const Value image = graph.constant(Tensor::of({1, 1, 2, 2}, Floats{0, 7, 7, 7})), x = row({0, 1, 1});
  auto gradient = [&](const Value &y, const Value &input) {
    return evaluate(graph, gradients(sum(y), {input})[0]);
  };
  EXPECT_THAT(gradient(maxPool(image, {.kernel = 2}), image), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(gradient(amax(x), x), ElementsAre(0, 0.5, 0.5));
  EXPECT_THAT(gradient(relu(x), x), ElementsAre(0, 1, 1));
  EXPECT_THAT(gradient(clip(x, {0, 1}), x), ElementsAre(1, 1, 1));
  EXPECT_THAT(gradient(max(x, row({0, 2, 0})), x), ElementsAre(0.5, 0, 1));
}

TEST_F(Backward, KeepsEqualWeightsApart) {
  const Value a = row({1}), b = row({1}), unread = row({1, 1});
  const std::vector<Value> found = gradients(a * 2 + b * 3, {a, b, unread});
  EXPECT_THAT(evaluate(graph, concat(found, 2)), ElementsAre(2, 3, 0, 0));
}

TEST_F(Backward, RefusesWhatHasNoGradient) {
  const Value x = graph.input("x", {3}), count = graph.input("count", {3}, {DType::s32});
  EXPECT_THAT(errorOf([&] { gradients(x, {x}); }), HasSubstr("to be a single float, found f32 [3]"));
  EXPECT_THAT(errorOf([&] { gradients(sum(x), {count}); }),
              HasSubstr("expected tensor 'count' to hold floats"));
  EXPECT_THAT(errorOf([&] { gradients({x}, {}, {x}); }),
              HasSubstr("a gradient for each of 1 outputs, found 0"));
  EXPECT_THAT(errorOf([&] { gradients({sum(x)}, {x}, {x}); }),
              HasSubstr("expected gradient 'x' to have shape []"));
}

using YamlGradients = InFolder;

TEST_F(YamlGradients, AddInputsAndOutputs) {
  const Graph graph = load("inputs: {x: {shape: [2]}}\n"
                           "weights: {w: {values: [3, 4]}}\n"
                           "nodes: {y: {op: mul, inputs: [x, w]}}\n"
                           "outputs: [y]\n"
                           "gradients: [x, w]\n");
  const TensorMap found = graph.compile().run(
      TensorMap{{"x", Tensor::of({2}, Floats{1, 2})}, {"grad.y", Tensor::of({2}, Floats{10, 100})}});
  EXPECT_THAT(valuesOf(found.at("grad.x")), ElementsAre(30, 400));
  EXPECT_THAT(valuesOf(found.at("grad.w")), ElementsAre(10, 200));
}

// The gradient of `x` reads `w`, and comes after the update in the file.
TEST_F(YamlGradients, OfALossUpdateAWeightInPlace) {
  const Graph graph = load("inputs: {x: {shape: [2]}, w: {shape: [2]}}\n"
                           "nodes:\n"
                           "  next: {op: sub, inputs: [w, grad.w]}\n"
                           "  y: {op: mul, inputs: [x, w]}\n"
                           "  total: {op: sum, input: y}\n"
                           "loss: total\n"
                           "gradients: [w, x]\n"
                           "outputs: {next: {overwrites: w}, grad.x: }\n");
  const Tensor w = Tensor::of({2}, Floats{10, 20});
  const TensorMap found = graph.compile().run(TensorMap{{"x", Tensor::of({2}, Floats{1, 2})}, {"w", w}});
  EXPECT_THAT(valuesOf(w), ElementsAre(9, 18));
  EXPECT_THAT(valuesOf(found.at("grad.x")), ElementsAre(10, 20));
}

TEST_F(YamlGradients, NameTheCauseOfAMistake) {
  const std::string start = "inputs: {x: {shape: [2]}, n: {shape: [2], dtype: s32}}\noutputs: [y]\n";
  const std::string model = start + "nodes: {y: {op: relu, input: x}}\n";
  for (const auto &[text, message] : std::vector<std::pair<std::string, std::string>>{
           {model + "gradients: [z]", "m.yaml:4:13: error: no input, weight or node is named 'z'"},
           {model + "gradients: [x, x]", "'x' is listed twice"},
           {model + "gradients: [n]", "but 'n' is s32"},
           {model + "loss: y", "expected 'gradients' beside 'loss'"},
           {model + "loss: y\ngradients: [x]", "to be a single float, found f32 [2]"},
           {model + "loss: grad.x\ngradients: [x]", "found the gradient 'grad.x'"},
           {start + "nodes: {y: {op: sum, input: grad.x}}\nloss: y\ngradients: [x]",
            "cycle: 'y' reads a gradient, which depends on 'y'"}})
    EXPECT_THAT(refusal(text), HasSubstr(message));
}

} // namespace
} // namespace lamella::test
