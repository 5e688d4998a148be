// Open dimensions: what stays open gives what a fixed size gives, and what cannot is compiled for each size.
#include "tests/frontend/Fixtures.h"

#include <cmath>

namespace lamella::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TensorMap inputsOf(const Model &model) {
  TensorMap inputs;
  for (const Port &port : model.inputs()) {
    Tensor values(port.storedShape, port.dtype);
    for (int64_t i = 0; i < values.count(); ++i)
      values.set(i, std::sin(1.7 * double(i + std::ssize(inputs))));
    inputs.emplace(port.name, values);
  }
  return inputs;
}

class Dimensions : public InFolder {
protected:
  /// The nodes end in `y`, and read `x`, which is `[N, 4, H, W]`.
  static std::string modelOf(const std::string &nodes, const std::string &more = "") {
    return "inputs: {x: {shape: [N, 4, H, W]}}\nweights: {w: {shape: [4, 4, 3, 3], fill: random}}\nnodes: {" +
           nodes + "}\noutputs: [y]\n" + more;
  }

  static Model open(const std::string &text) {
    return load(text, {.typical = {{"N", 1}, {"H", 8}, {"W", 8}}}).compile({.threads = 2});
  }

  static void expectAsFixed(const Model &model, const std::string &text, const Sizes &sizes) {
    const Model fixed = load(text, {.dims = {sizes.begin(), sizes.end()}}).compile();
    const TensorMap inputs = inputsOf(fixed), found = model.run(inputs);
    for (const auto &[name, expected] : fixed.run(inputs)) {
      EXPECT_EQ(found.at(name).shape(), expected.shape()) << name;
      EXPECT_THAT(valuesOf(found.at(name)), Pointwise(DoubleNear(2e-4), valuesOf(expected))) << name;
    }
  }
};

struct OpenOp : Dimensions, testing::WithParamInterface<const char *> {};

TEST_P(OpenOp, AndItsGradientAgreeWithFixedSizes) {
  const std::string text = modelOf(GetParam(), "gradients: [x, w]");
  const Model model = open(text);
  for (const Dimension &dimension : model.plan().dimensions)
    EXPECT_EQ(dimension.whySpecialised, "");
  expectAsFixed(model, text, {{"N", 1}, {"H", 3}, {"W", 4}});
  expectAsFixed(model, text, {{"N", 2}, {"H", 11}, {"W", 37}});
}

INSTANTIATE_TEST_SUITE_P(
    , OpenOp,
    testing::Values(
        "y: {op: conv, input: x, weight: w, stride: [2, 3], padding: [[0, 1], 1]}",
        "y: {op: deconv, input: x, weight: w, stride: 2, output_padding: 1, dilation: [1, 2]}",
        "y: {op: group_norm, input: x, groups: 2}", "y: {op: layer_norm, input: x}",
        "y: {op: softmax, input: x, axis: 3}", "y: {op: mean, input: x, axes: [0, 3]}",
        "y: {op: max_pool, input: x, kernel: 2, ceil_mode: true}",
        "y: {op: avg_pool, input: x, kernel: 3, stride: 2, padding: 1, count_include_pad: false}",
        "y: {op: resample, input: x, mode: linear, size: [5, 9], coordinates: align_corners}",
        "y: {op: resample, input: x, mode: nearest, scale: [1.5, 0.5]}",
        "s: {op: max_pool, input: x, kernel: 2}, y: {op: resample, input: s, mode: linear, size: [H, W]}",
        "y: {op: pad, input: x, mode: reflect, padding: [[1, 2], [2, 0]]}",
        "s: {op: slice, input: x, axis: 3, start: -2, step: -2}, y: {op: concat, inputs: [x, s], axis: 3}",
        "t: {op: transpose, input: x, perm: [0, 3, 1, 2]}, y: {op: reshape, input: t, shape: [N, -1, H]}",
        "s: {op: slice, input: x, axis: 3, stop: 11}, y: {op: group_norm, input: s, groups: 2}",
        "y: {op: pixel_shuffle, input: x, factor: 2}"));

TEST_F(Dimensions, GiveOutputShapesAtAnySizes) {
  const Model model = open(modelOf("y: {op: conv, input: x, weight: w, stride: 2, padding: 1}"));
  EXPECT_THAT(model.outputs()[0].shape, ElementsAre(1, 4, 4, 4));
  const Model sized = model.at(model.sizesFor({{"x", {3, 4, 5, 11}}}));
  EXPECT_THAT(sized.outputs()[0].shape, ElementsAre(3, 4, 3, 6));
  EXPECT_EQ(sized.outputs()[0].bytes, 3 * 4 * 3 * 6 * 4);
  EXPECT_THAT(errorOf([&] { model.at({{"Q", 1}}); }), HasSubstr("'Q'"));
}

TEST_F(Dimensions, NameTheNodeThatCannotTakeASize) {
  const Model valid = open(modelOf("y: {op: conv, input: x, weight: w}"));
  EXPECT_THAT(errorOf([&] { valid.at({{"W", 2}}); }),
              AllOf(HasSubstr("m.yaml:3:"), HasSubstr("node 'y'"), HasSubstr("W = 2")));
  const Model skip = open(modelOf("down: {op: max_pool, input: x, kernel: 2},"
                                  "up: {op: resample, input: down, mode: nearest, scale: 2},"
                                  "y: {op: add, inputs: [x, up]}"));
  EXPECT_THAT(errorOf([&] { skip.at({{"H", 7}}); }),
              AllOf(HasSubstr("node 'y'"), HasSubstr("[1, 4, 7, 8]"), HasSubstr("[1, 4, 6, 8]")));
  EXPECT_THAT(errorOf([&] { skip.at({{"H", -2}}); }), HasSubstr("found -2"));
  EXPECT_THAT(errorOf([&] { skip.at({{"H", 1 << 30}, {"W", 1 << 30}}); }), HasSubstr("2^40 elements"));
}

TEST_F(Dimensions, OfZeroGiveEmptyOutputs) {
  const Model model = open(modelOf("y: {op: deconv, input: x, weight: w, stride: 2}"));
  EXPECT_THAT(model.run({{"x", Tensor({0, 4, 3, 2})}}).at("y").shape(), ElementsAre(0, 4, 7, 5));
  EXPECT_THAT(model.run({{"x", Tensor({1, 4, 3, 0})}}).at("y").shape(), ElementsAre(1, 4, 7, 0));
}

TEST_F(Dimensions, ThatCannotStayOpenAreCompiledForEachSize) {
  const std::string text =
      modelOf("p: {op: pad, input: x, mode: circular, padding: [0, 1]}, y: {op: conv, input: p, weight: w}");
  const Model model = open(text);
  const std::vector<Dimension> &dimensions = model.plan().dimensions;
  EXPECT_TRUE(dimensions[0].isOpen() && dimensions[1].isOpen());
  EXPECT_THAT(dimensions[2].whySpecialised, HasSubstr("'p'"));
  for (int64_t width = 1; width <= int64_t(kMostSpecialisations) + 1; ++width)
    EXPECT_EQ(model.at({{"W", width}}).outputs()[0].shape[3], width);
  expectAsFixed(model, text, {{"N", 2}, {"H", 5}, {"W", 1}});
  EXPECT_THAT(errorOf([&] { writeLibrary(load(text), "m.so"); }), HasSubstr("--dim W="));
}

TEST_F(Dimensions, AreSpecialisedWhereNoFormulaGivesTheTaps) {
  for (const char *node : {"y: {op: resample, input: x, mode: linear, size: [W, H]}",
                           "y: {op: pad, input: x, mode: reflect, padding: [[1, 2], [2, -1]]}"}) {
    const std::string text = modelOf(node, "gradients: [x]");
    const Model model = open(text);
    EXPECT_THAT(model.plan().dimensions[2].whySpecialised, HasSubstr("'y'"));
    expectAsFixed(model, text, {{"N", 2}, {"H", 3}, {"W", 37}});
  }
}

TEST_F(Dimensions, AreSpecialisedAfterTheGraphIsGone) {
  const Model model = [] {
    Graph graph;
    const Value x = graph.input("x", {1, 1, graph.dimension("T", 4)});
    graph.output("y", pad(x, {.padding = 1, .mode = PadMode::circular}) * graph.size(x.extents()[2]));
    return graph.compile();
  }();
  EXPECT_THAT(valuesOf(model.run({{"x", Tensor::of<float>({1, 1, 2}, {1, 2})}}).at("y")),
              ElementsAre(4, 2, 4, 2));
}

TEST_F(Dimensions, SurviveMlirTextAndALibrary) {
  const std::string text = modelOf("c: {op: conv, input: x, weight: w, stride: 2},"
                                   "y: {op: resample, input: c, mode: cubic, size: [H, W]}");
  writeLibrary(load(load(text).toMlir(), {}, "m.mlir"), "m.so");
  const Model model = Model::load("m.so");
  expectAsFixed(model, text, {{"N", 2}, {"H", 9}, {"W", 21}});
  EXPECT_THAT(errorOf([&] { model.at({{"H", 2}}); }), HasSubstr("node 'c'"));
}

} // namespace
} // namespace lamella::test
