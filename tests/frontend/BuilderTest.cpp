#include "tests/frontend/Fixtures.h"

namespace lamella::test {
namespace {

struct Builder : testing::Test {
  Value weight(const std::vector<int64_t> &shape, const std::string &name = "w") {
    return graph.constant(Tensor(shape), name);
  }

  std::string mlirOf(const Value &result) {
    graph.output("y" + std::to_string(graph.outputs().size()), result);
    return graph.toMlir();
  }

  Graph graph;
  Value x = graph.input("x", {2, 8, 10, 7});
};

TEST_F(Builder, InfersTheShapesOfWindows) {
  EXPECT_THAT(conv(x, weight({6, 4, 3, 2}),
                   {.stride = {2, 1}, .padding = 1, .paddingAfter = {0, 3}, .dilation = 2, .groups = 2})
                  .shape(),
              ElementsAre(2, 6, 4, 9));
  EXPECT_THAT(
      deconv(x, weight({8, 3, 4, 4}), {.stride = 2, .padding = 1, .outputPadding = {1, 0}, .groups = 2})
          .shape(),
      ElementsAre(2, 6, 21, 14));
  EXPECT_THAT(maxPool(x, {.kernel = 3}).shape(), ElementsAre(2, 8, 3, 2));
  EXPECT_THAT(maxPool(x, {.kernel = 2, .stride = 1, .dilation = 3}).shape(), ElementsAre(2, 8, 7, 4));
  EXPECT_THAT(globalAvgPool(x).shape(), ElementsAre(2, 8, 1, 1));
}

TEST_F(Builder, CeilModeAddsNoWindowPastTheInput) {
  EXPECT_THAT(avgPool(x, {.kernel = 3, .ceilMode = true}).shape(), ElementsAre(2, 8, 4, 3));
  EXPECT_THAT(avgPool(x, {.kernel = 2, .padding = 1, .ceilMode = true}).shape(), ElementsAre(2, 8, 6, 4));
}

TEST_F(Builder, InfersTheShapesOfOtherOps) {
  EXPECT_THAT(resample(x, {.scale = 1.5}).shape(), ElementsAre(2, 8, 15, 10));
  EXPECT_THAT(resample(x, {.axes = {-1, 1}, .size = {3, 4}}).shape(), ElementsAre(2, 4, 10, 3));
  EXPECT_THAT(moments(x, 4).variance.shape(), ElementsAre(2, 4));
  EXPECT_THAT(linear(x, weight({5, 7})).shape(), ElementsAre(2, 8, 10, 5));
  EXPECT_THAT(matmul(weight({10}), x).shape(), ElementsAre(2, 8, 7));
  EXPECT_THAT(matmul(x, weight({3, 1, 1, 7, 4})).shape(), ElementsAre(3, 2, 8, 10, 4));
  EXPECT_THAT(sum(x).shape(), ElementsAre());
  EXPECT_THAT(mean(x, {.axes = {-1, 1}}).shape(), ElementsAre(2, 10));
  EXPECT_THAT(amax(x, {.axes = {2}, .keepdim = true}).shape(), ElementsAre(2, 8, 1, 7));
  EXPECT_THAT(concat({x, x}, -1).shape(), ElementsAre(2, 8, 10, 14));
  EXPECT_THAT(reshape(x, {4, -1}).shape(), ElementsAre(4, 280));
  EXPECT_THAT(transpose(x, {0, -1, 1, 2}).shape(), ElementsAre(2, 7, 8, 10));
  EXPECT_THAT(broadcast(weight({7}), {3, 7}).shape(), ElementsAre(3, 7));
  EXPECT_THAT(pixelShuffle(x, 2).shape(), ElementsAre(2, 2, 20, 14));
  EXPECT_THAT(pixelShuffle(weight({3, 5, 4, 1, 2}), 2).shape(), ElementsAre(3, 5, 1, 2, 4));
}

TEST_F(Builder, ZeroExtentsGiveEmptyResults) {
  Value empty = graph.input("empty", {0, 8, 0});
  EXPECT_THAT(conv(empty, weight({4, 8, 3})).shape(), ElementsAre(0, 4, 0));
  EXPECT_THAT(deconv(empty, weight({8, 4, 3})).shape(), ElementsAre(0, 4, 0));
  EXPECT_THAT(resample(maxPool(empty, {.kernel = 2}), {.scale = 2}).shape(), ElementsAre(0, 8, 0));
}

TEST_F(Builder, PadsSpatialAxesByANumberAndTheLastAxesByAList) {
  EXPECT_THAT(pad(x, {.padding = 1}).shape(), ElementsAre(2, 8, 12, 9));
  EXPECT_THAT(pad(x, {.padding = {1}}).shape(), ElementsAre(2, 8, 10, 9));
  EXPECT_THAT(pad(x, {.padding = {1, 0, -2}, .paddingAfter = {0, 3, 0}}).shape(), ElementsAre(2, 9, 13, 5));
}

TEST_F(Builder, SlicesAsPythonDoes) {
  auto taken = [&](SliceOptions options) {
    options.axis = -2;
    return mlirOf(slice(x, options));
  };
  EXPECT_THAT(taken({.start = -3}), HasSubstr("axis 2 start 7 size 3 step 1"));
  EXPECT_THAT(taken({.start = 1, .stop = INT64_MAX, .step = 4}), HasSubstr("start 1 size 3 step 4"));
  EXPECT_THAT(taken({.step = -1}), HasSubstr("start 9 size 10 step -1"));
  EXPECT_THAT(taken({.start = 99, .stop = INT64_MIN, .step = -4}), HasSubstr("start 9 size 3 step -4"));
  EXPECT_THAT(taken({.start = 5, .stop = 2}), HasSubstr("size 0 step 1"));
  EXPECT_THAT(mlirOf(gather(x, -1, {-1, 0})), HasSubstr("axis 3 indices [6, 0]"));
}

TEST_F(Builder, DtypeIsTheFirstTensorsUnlessNamed) {
  Value half = cast(x, DType::f16);
  EXPECT_EQ((2 * half).dtype(), DType::f16);
  EXPECT_EQ((x + half).dtype(), DType::f32);
  EXPECT_EQ(relu(half, {.dtype = DType::bf16}).dtype(), DType::bf16);
  EXPECT_EQ(greater(half, 0).dtype(), DType::boolean);
  EXPECT_EQ(where(less(x, 0), 1, half).dtype(), DType::f16);
  EXPECT_EQ(argmax(x, {.axes = {1}}).dtype(), DType::s64);
  EXPECT_EQ(moments(half, 2).mean.dtype(), DType::f32);
  EXPECT_EQ(dequantize(quantize(x, DType::u8, {.scale = 0.5}), {.scale = 0.5}).dtype(), DType::f32);
}

TEST_F(Builder, ResampleReachesEveryAttribute) {
  Value y = resample(x, {.mode = ResampleMode::cubic,
                         .size = 4,
                         .coordinates = Coordinates::alignCorners,
                         .rounding = Rounding::halfDown,
                         .step = 2,
                         .offset = {0.5, 1.0},
                         .cubicCoefficient = -0.5,
                         .antialias = true,
                         .excludeOutside = true});
  EXPECT_THAT(mlirOf(y),
              HasSubstr("resample cubic %arg0 axes [2, 3] size [4, 4] align_corners rounding half_down "
                        "{antialias, cubic_coefficient = -5.000000e-01 : f64, exclude_outside, "
                        "offset = array<f64: 5.000000e-01, 1.000000e+00>, step = array<f64: 2."));
}

TEST_F(Builder, LayoutsStayAtTheEdges) {
  Value blocked = graph.input("blocked", {1, 20, 3, 3}, {.layout = "nChw16c"});
  graph.output("y", relu(blocked), {.layout = "nhwc"});
  EXPECT_THAT(graph.inputs()[1].storedShape, ElementsAre(1, 2, 3, 3, 16));
  EXPECT_THAT(graph.outputs()[0].storedShape, ElementsAre(1, 3, 3, 20));
  EXPECT_THAT(graph.toMlir(), HasSubstr("\"relu\"(%0) : (tensor<1x20x3x3xf32>) -> tensor<1x20x3x3xf32>"));
}

TEST_F(Builder, SharesAWeightsStorageAndKeepsItAlive) {
  auto numbers = std::make_shared<std::vector<float>>(16);
  std::weak_ptr<void> watcher = numbers;
  Value stored = graph.constant(Tensor::borrow({16}, DType::f32, numbers->data(), numbers));
  numbers->front() = 2;
  numbers.reset();
  EXPECT_THAT(mlirOf(stored), HasSubstr("0x0400000000000040"));
  graph = Graph();
  stored = x = Value();
  EXPECT_TRUE(watcher.expired());
}

TEST_F(Builder, ErrorsNameTheNodeItsOperandsAndTheCallersLine) {
  Value w = weight({4, 3, 1, 1}, "up.weight");
  std::string line = std::to_string(__LINE__ + 1);
  std::string error = errorOf([&] { conv(relu(x, {"mid"}), w, {}, {"up"}); });
  EXPECT_THAT(
      error,
      AllOf(
          HasSubstr("BuilderTest.cpp:" + line + ":"),
          HasSubstr("error: node 'up': weight 'up.weight' expects 3 input channels, but input 'mid' has 8")));
}

TEST_F(Builder, NodesAreNamedByKindOrByScope) {
  relu(x);
  EXPECT_THAT(errorOf([&] { relu(x) + weight({3}); }), testing::StartsWith("error: node 'add0'"));
  EXPECT_THAT(errorOf([&] { softmax(relu(x), 4); }), HasSubstr("node 'softmax0': input 'relu2' has shape"));
  Graph::Scope outer(graph, "block", {"model.txt", 3, 5});
  {
    Graph::Scope inner(graph, "layer");
    EXPECT_EQ(errorOf([&] { graph.fail("no good"); }), "model.txt:3:5: error: node 'layer': no good");
  }
  EXPECT_THAT(errorOf([&] { softmax(x, 4); }), testing::StartsWith("model.txt:3:5: error: node 'block'"));
}

TEST_F(Builder, AMistakeLeavesTheGraphAsItWas) {
  Value scale = weight({3});
  std::string before = mlirOf(relu(x));
  EXPECT_THROW(groupNorm(x, {.groups = 2, .weight = scale}), Error);
  EXPECT_THROW(clip(x, {.min = 0, .max = scale}), Error);
  EXPECT_THROW(graph.output("y0", x, {.layout = "nhwc"}), Error);
  EXPECT_THROW(graph.input("x", {1}), Error);
  EXPECT_EQ(graph.toMlir(), before);
}

TEST_F(Builder, RefusesBadOperands) {
  EXPECT_THAT(errorOf([&] { x + Graph().input("z", {1}); }), HasSubstr("belong to different graphs"));
  EXPECT_THAT(errorOf([&] { relu(Value()); }), HasSubstr("relu: expected a tensor, found none"));
  EXPECT_THAT(errorOf([&] { add(1, 2); }), HasSubstr("add: expected a tensor, found none"));
  EXPECT_THAT(errorOf([&] { batchNorm(x, {}); }), HasSubstr("expected a tensor for its mean"));
  EXPECT_THAT(errorOf([&] { groupNorm(x, {.mean = x}); }), HasSubstr("both a mean and a variance"));
  EXPECT_THAT(errorOf([&] { prelu(x, weight({7})); }), HasSubstr("shape [1] or [8], found [7]"));
  EXPECT_THAT(errorOf([&] { Value().shape(); }), HasSubstr("holds no tensor"));
  EXPECT_THAT(errorOf([&] { x.extent(-5); }), HasSubstr("has no axis -5"));
}

TEST_F(Builder, RefusesBadOptions) {
  Value w = weight({8, 8, 1, 1});
  EXPECT_THAT(errorOf([&] { conv(x, w, {.padding = -1}); }), HasSubstr("padding of at least 0, found -1"));
  EXPECT_THAT(errorOf([&] { conv(x, w, {.outputPadding = 1}); }), HasSubstr("only a deconv"));
  EXPECT_THAT(errorOf([&] { globalAvgPool(sum(x)); }), HasSubstr("a batch, channels and spatial axes"));
  EXPECT_THAT(errorOf([&] { resample(x, {}); }), HasSubstr("either a size or a scale"));
  EXPECT_THAT(errorOf([&] { resample(x, {.scale = {1, 2, 3}}); }), HasSubstr("axes [2, 3], found 3"));
  for (double scale : {0.01, -1.0, 1e300, std::nan("")})
    EXPECT_THAT(errorOf([&] { resample(x, {.scale = scale}); }), HasSubstr("expected a scale that takes"));
  EXPECT_THAT(errorOf([&] { reshape(x, {3, -1}); }), HasSubstr("no one extent for -1"));
  EXPECT_THAT(errorOf([&] { reshape(x, {-1, -1}); }), HasSubstr("no one extent for -1"));
  EXPECT_THAT(errorOf([&] { slice(x, {.axis = 4}); }), HasSubstr("no axis 4"));
  EXPECT_THAT(errorOf([&] { slice(x, {.step = 0}); }), HasSubstr("a step other than 0"));
}

TEST_F(Builder, RefusesABadInterface) {
  EXPECT_THAT(errorOf([&] { graph.toMlir(); }), HasSubstr("the model has no outputs"));
  EXPECT_THAT(errorOf([&] { graph.input("z", {-1}); }), HasSubstr("input 'z' has a negative extent"));
  EXPECT_THAT(errorOf([&] { graph.input("z", {1 << 21, 1 << 20}); }), HasSubstr("input 'z' is too large"));
  EXPECT_THAT(errorOf([&] { graph.input("z", {1, 2, 3}, {.layout = "nhwc"}); }),
              HasSubstr("ncw, nwc, nCw4c, nCw8c, nCw16c, found 'nhwc'"));
  EXPECT_THAT(errorOf([&] { graph.output("y", sum(x), {.layout = "nwc"}); }),
              HasSubstr("needs rank 3, 4 or 5"));
  EXPECT_THAT(errorOf([&] { graph.output("y", Graph().input("z", {})); }),
              HasSubstr("no tensor of this graph"));
  EXPECT_THAT(errorOf([&] { graph.output("y", x, {.overwrites = relu(x)}); }), HasSubstr("only an input"));
  EXPECT_THAT(errorOf([&] { graph.output("y", x, {.layout = "nhwc", .overwrites = x}); }),
              HasSubstr("is f32 [2, 8, 10, 7] in nhwc, and cannot overwrite input 'x'"));
  graph.output("a", relu(x), {.overwrites = x});
  EXPECT_THAT(errorOf([&] { graph.output("b", -x, {.overwrites = x}); }),
              HasSubstr("'a' and 'b' both overwrite"));
  EXPECT_THAT(errorOf([&] { graph.compile({.threads = -1}); }), HasSubstr("threads, found -1"));
}

} // namespace
} // namespace lamella::test
