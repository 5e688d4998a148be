// What each op's attributes mean, on values that can be checked by hand.
#include "tests/onnx/OnnxModel.h"

#include <cmath>

namespace lamella::test {
namespace {

using ::onnx::TensorProto;
using testing::HasSubstr;

Tensor row(const Floats &values) { return Tensor::of({1, 1, std::ssize(values)}, values); }

/// One node on a live input and some stored ones.
Tensor applied(const std::string &op, const Tensor &x, const std::vector<Tensor> &stored = {},
               const Attributes &attributes = {}, int opset = 20) {
  OnnxModel model(opset);
  Names inputs{model.input("x", x)};
  for (const Tensor &tensor : stored)
    inputs.push_back(model.stored(tensor));
  return model.run(model.node(op, inputs, attributes));
}

Tensor list(const Shape &values) { return Tensor::of<int64_t>({std::ssize(values)}, values); }
Tensor reals(const Floats &values) { return Tensor::of({std::ssize(values)}, values); }

TEST(OnnxOps, ConvPutsTheOddPadWhereAutoPadSays) {
  auto conv = [](const char *mode) {
    return applied("Conv", row({1, 2, 3}), {row({10, 1})}, {{"auto_pad", mode}});
  };
  EXPECT_THAT(conv("SAME_UPPER"), Holds({1, 1, 3}, {12, 23, 30}));
  EXPECT_THAT(conv("SAME_LOWER"), Holds({1, 1, 3}, {1, 12, 23}));
  EXPECT_THAT(conv("VALID"), Holds({1, 1, 2}, {12, 23}));
}

// The whole result is {1, 2, 13, 20, 30}.
TEST(OnnxOps, ConvTransposeMeetsTheSizeThatIsAskedFor) {
  auto deconv = [](Attributes attributes) {
    attributes["strides"] = Shape{2};
    return applied("ConvTranspose", row({1, 10}), {row({1, 2, 3})}, attributes);
  };
  EXPECT_THAT(deconv({{"auto_pad", "SAME_UPPER"}}), Holds({1, 1, 4}, {1, 2, 13, 20}));
  EXPECT_THAT(deconv({{"output_shape", Shape{4}}}), Holds({1, 1, 4}, {2, 13, 20, 30}));
  EXPECT_THAT(deconv({{"output_shape", Shape{1, 1, 6}}}), Holds({1, 1, 6}, {1, 2, 13, 20, 30, 0}));
  EXPECT_THAT(deconv({{"pads", Shape{2, 0}}}), Holds({1, 1, 3}, {13, 20, 30}));
}

TEST(OnnxOps, PoolsStrideByOneAndLeavePaddingOutOfTheMean) {
  Attributes window{{"kernel_shape", Shape{2}}, {"pads", Shape{1, 0}}};
  EXPECT_THAT(applied("AveragePool", row({2, 4, 8}), {}, window), Holds({1, 1, 3}, {2, 3, 6}));
  EXPECT_THAT(applied("MaxPool", row({-2, -4, 8}), {}, window), Holds({1, 1, 3}, {-2, -2, 8}));
  window["count_include_pad"] = 1;
  EXPECT_THAT(applied("AveragePool", row({2, 4, 8}), {}, window), Holds({1, 1, 3}, {1, 3, 6}));
}

/// On the ramp 0, 1, 2, 3, a linear resize gives back its own coordinates.
Tensor resize(float scale, Attributes attributes, const Floats &region = {}) {
  attributes.try_emplace("mode", "linear");
  attributes["axes"] = Shape{-1};
  return applied("Resize", counting({1, 1, 4}), {reals(region), reals({scale})}, attributes);
}

TEST(OnnxOps, ResizePlacesItsOutputsByEachTransform) {
  auto by = [](const char *name, float scale) {
    return resize(scale, {{"coordinate_transformation_mode", name}});
  };
  EXPECT_THAT(by("half_pixel", 0.5), Holds({1, 1, 2}, {0.5, 2.5}));
  EXPECT_THAT(by("half_pixel", 0.625), Holds({1, 1, 2}, {0.3, 1.9}, 1e-6));
  EXPECT_THAT(by("half_pixel_symmetric", 0.625), Holds({1, 1, 2}, {0.7, 2.3}, 1e-6));
  EXPECT_THAT(by("half_pixel", 0.25), Holds({1, 1, 1}, {1.5}));
  EXPECT_THAT(by("pytorch_half_pixel", 0.25), Holds({1, 1, 1}, {0}));
  EXPECT_THAT(by("align_corners", 0.75), Holds({1, 1, 3}, {0, 1.5, 3}));
  EXPECT_THAT(by("asymmetric", 0.625), Holds({1, 1, 2}, {0, 1.6}, 1e-6));
  EXPECT_THAT(by("tf_half_pixel_for_nn", 0.5), Holds({1, 1, 2}, {1, 3}));
}

TEST(OnnxOps, ResizeFillsWhatACropLeavesOutside) {
  Attributes crop{{"coordinate_transformation_mode", "tf_crop_and_resize"}, {"extrapolation_value", 9.0}};
  EXPECT_THAT(resize(1.25, crop, {-0.25, 1.25}), Holds({1, 1, 5}, {9, 0.375, 1.5, 2.625, 9}, 1e-6));
  crop["antialias"] = 1;
  EXPECT_THROW(resize(0.5, crop, {0, 1}), Error);
}

TEST(OnnxOps, ResizeBreaksTiesByItsNearestMode) {
  auto by = [](const char *name) { return resize(0.5, {{"mode", "nearest"}, {"nearest_mode", name}}); };
  EXPECT_THAT(by("round_prefer_floor"), Holds({1, 1, 2}, {0, 2}));
  EXPECT_THAT(by("round_prefer_ceil"), Holds({1, 1, 2}, {1, 3}));
}

// A triangle of half-width 2 about 0.5 has the weights 1, 3, 3, 1 on the inputs -1 to 2.
TEST(OnnxOps, ResizeWidensItsFilterToAntialias) {
  EXPECT_THAT(resize(0.5, {{"antialias", 1}}), Holds({1, 1, 2}, {5.0 / 8, 3 - 5.0 / 8}, 1e-6));
  EXPECT_THAT(resize(0.5, {{"antialias", 1}, {"exclude_outside", 1}}),
              Holds({1, 1, 2}, {5.0 / 7, 3 - 5.0 / 7}, 1e-6));
}

TEST(OnnxOps, ResizeOfOpset10AndUpsampleAreAsymmetric) {
  EXPECT_THAT(applied("Upsample", row({1, 2}), {reals({1, 1, 2.5})}, {}, 9),
              Holds({1, 1, 5}, {1, 1, 1, 2, 2}));
  EXPECT_THAT(applied("Resize", row({1, 2, 3, 4}), {reals({1, 1, 0.6F})}, {}, 10), Holds({1, 1, 2}, {1, 3}));
  EXPECT_EQ(applied("Resize", counting({1, 1, 10}), {reals({1, 1, 0.7F})}, {}, 10).shape(), (Shape{1, 1, 7}));
}

TEST(OnnxOps, GroupNormalizationScalesByGroupOrByChannel) {
  Tensor x = Tensor::of({1, 4, 1}, Floats{0, 2, 5, 1});
  Attributes groups{{"num_groups", 2}, {"epsilon", 0.0}};
  EXPECT_THAT(applied("GroupNormalization", x, {reals({2, 3}), reals({0, 10})}, groups, 18),
              Holds({1, 4, 1}, {-2, 2, 13, 7}, 1e-5));
  EXPECT_THAT(applied("GroupNormalization", x, {reals({1, 2, 3, 4}), reals({0, 0, 0, 10})}, groups, 21),
              Holds({1, 4, 1}, {-1, 2, 3, 6}, 1e-5));
}

TEST(OnnxOps, SoftmaxFlattensBeforeOpset13) {
  EXPECT_THAT(applied("Softmax", Tensor({1, 2, 2}), {}, {{"axis", 1}}, 12),
              Holds({1, 2, 2}, {.25, .25, .25, .25}, 1e-6));
  EXPECT_THAT(applied("Softmax", Tensor({1, 2, 2}), {}, {{"axis", 1}}, 13),
              Holds({1, 2, 2}, {.5, .5, .5, .5}, 1e-6));
  EXPECT_THAT(applied("LogSoftmax", reals({0, -200})), Holds({2}, {0, -200}, 1e-6));
}

TEST(OnnxOps, OlderOpsetsKeepOptionsInAttributes) {
  Tensor x = counting({1, 4});
  EXPECT_THAT(applied("Slice", x, {}, {{"starts", Shape{0, -3}}, {"ends", Shape{9, -1}}}, 9),
              Holds({1, 2}, {1, 2}));
  EXPECT_THAT(applied("Clip", x, {}, {{"min", 1.0}, {"max", 2.0}}, 9), Holds({1, 4}, {1, 1, 2, 2}));
  EXPECT_THAT(applied("Pad", x, {}, {{"pads", Shape{0, -2, 0, 1}}, {"value", 7.0}}, 9),
              Holds({1, 3}, {2, 3, 7}));
  EXPECT_THAT(applied("ReduceSum", x, {}, {{"axes", Shape{1}}, {"keepdims", 0}}, 9), Holds({1}, {6}));
  EXPECT_THAT(applied("Squeeze", x, {}, {{"axes", Shape{0}}}, 9), Holds({4}, {0, 1, 2, 3}));
}

TEST(OnnxOps, PReluBroadcastsAsItsOpsetSays) {
  Tensor x = Tensor::of({1, 2, 2}, Floats{-1, -1, -1, -1});
  EXPECT_THAT(applied("PRelu", x, {reals({2, 3})}, {}, 9), Holds({1, 2, 2}, {-2, -3, -2, -3}));
  EXPECT_THAT(applied("PRelu", x, {reals({2, 3})}, {}, 6), Holds({1, 2, 2}, {-2, -2, -3, -3}));
}

TEST(OnnxOps, SliceRunsBackwardsToTheFirstValue) {
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  EXPECT_THAT(applied("Slice", counting({5}), {list({-1}), list({kLeast}), list({0}), list({-2})}),
              Holds({3}, {4, 2, 0}));
  EXPECT_THAT(applied("Slice", counting({5}), {list({3}), list({kLeast}), list({0}), list({kLeast})}),
              Holds({1}, {3}));
}

TEST(OnnxOps, GatherTakesTheShapeOfItsIndices) {
  EXPECT_THAT(
      applied("Gather", counting({2, 3}), {Tensor::of<int64_t>({2, 2}, {2, 0, -1, 1})}, {{"axis", 1}}),
      Holds({2, 2, 2}, {2, 0, 2, 1, 5, 3, 5, 4}));
  EXPECT_THAT(applied("Gather", counting({2, 3}), {Tensor::of<int64_t>({}, {1})}), Holds({3}, {3, 4, 5}));
}

TEST(OnnxOps, DepthToSpaceReadsChannelsInEitherOrder) {
  auto by = [](const char *mode) {
    return applied("DepthToSpace", counting({1, 8, 1, 1}), {}, {{"blocksize", 2}, {"mode", mode}});
  };
  EXPECT_THAT(by("CRD"), Holds({1, 2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_THAT(by("DCR"), Holds({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  EXPECT_THAT(applied("SpaceToDepth", by("DCR"), {}, {{"blocksize", 2}}),
              Holds({1, 8, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(OnnxOps, ArgMaxGivesTheFirstOrTheLastOfEquals) {
  Tensor x = reals({1, 5, 1, 5, 2}), first = applied("ArgMax", x);
  EXPECT_EQ(first.dtype(), DType::s64);
  EXPECT_THAT(first, Holds({1}, {1}));
  EXPECT_THAT(applied("ArgMax", x, {}, {{"select_last_index", 1}, {"keepdims", 0}}), Holds({}, {3}));
  EXPECT_THAT(applied("ArgMin", x), Holds({1}, {0}));
}

TEST(OnnxOps, CastAndIntegerDivisionTruncate) {
  Tensor x = reals({-1.75, 0, 0.25, 2.5});
  EXPECT_THAT(applied("Cast", x, {}, {{"to", TensorProto::INT32}}), Holds({4}, {-1, 0, 0, 2}));
  EXPECT_THAT(applied("Cast", x, {}, {{"to", TensorProto::BOOL}}), Holds({4}, {1, 0, 1, 1}));
  EXPECT_EQ(applied("Cast", x, {}, {{"to", TensorProto::FLOAT16}}).dtype(), DType::f16);
  EXPECT_THAT(applied("Div", list({7, -7, 6}), {list({2})}), Holds({3}, {3, -3, 3}));
}

TEST(OnnxOps, WhereChoosesByALiveComparison) {
  OnnxModel model;
  std::string x = model.input("x", reals({1, 2, 3}));
  std::string isLarge = model.node("GreaterOrEqual", {x, model.number(2)});
  EXPECT_THAT(model.run(model.node("Where", {isLarge, x, model.number(-1)})), Holds({3}, {-1, 2, 3}));
}

TEST(OnnxOps, GemmScalesAndTransposes) {
  Attributes all{{"transA", 1}, {"transB", 1}, {"alpha", 2.0}, {"beta", 10.0}};
  EXPECT_THAT(applied("Gemm", Tensor::of({2, 1}, Floats{1, 2}), {counting({3, 2}), reals({1})}, all),
              Holds({1, 3}, {14, 26, 38}));
}

// Equal scores make each query average the values that it may see.
TEST(OnnxOps, AttentionHidesLaterKeys) {
  EXPECT_THAT(applied("Attention", Tensor({1, 3, 2}),
                      {counting({1, 3, 1}), Tensor::of({1, 3, 1}, Floats{2, 4, 9})},
                      {{"is_causal", 1}, {"q_num_heads", 2}, {"kv_num_heads", 1}}, 23),
              Holds({1, 3, 2}, {2, 2, 3, 3, 5, 5}, 1e-5));
}

TEST(OnnxOps, QuantizedOpsApplyScalesAndZeroPoints) {
  auto bytes = [](const Shape &shape, const std::vector<uint8_t> &values) {
    return Tensor::of(shape, values);
  };
  Tensor half = reals({0.5}), ten = bytes({}, {10}), x = bytes({1, 1, 2}, {12, 16}),
         w = bytes({1, 1, 2}, {11, 13});
  EXPECT_THAT(applied("QuantizeLinear", reals({-9, 1.25, 200}), {half, ten}), Holds({3}, {0, 12, 255}));
  EXPECT_THAT(applied("DequantizeLinear", x, {half, ten}), Holds({1, 1, 2}, {1, 3}));
  // Padding stands for the zero point.
  EXPECT_THAT(applied("ConvInteger", x, {w, ten, ten}, {{"pads", Shape{1, 0}}}), Holds({1, 1, 2}, {6, 20}));
  EXPECT_THAT(applied("QLinearConv", x, {half, ten, w, half, ten, half, ten, Tensor::of<int32_t>({1}, {4})}),
              Holds({1, 1, 1}, {22}));
}

TEST(OnnxOps, TrainingModeIsRefused) {
  OnnxModel model;
  std::string one = model.floats({1}), x = model.input("x", row({1, 2}));
  EXPECT_THAT(
      model.errorFor(model.node("BatchNormalization", {x, one, one, one, one}, {{"training_mode", 1}})),
      HasSubstr("exported for inference"));
}

// x + sin²(αx) / α
TEST(OnnxOps, SnakeRidesInItsConvsKernel) {
  OnnxModel model;
  std::string alpha = model.stored(Tensor::of({1, 2, 1}, Floats{1, 2}));
  std::string x =
      model.node("Conv", {model.input("x", row({1})), model.stored(Tensor::of({2, 1, 1}, Floats{1, 1}))});
  std::string wave = model.node("Pow", {model.node("Sin", {model.node("Mul", {alpha, x})}), model.number(2)});
  std::string y = model.node("Add", {x, model.node("Mul", {model.node("Reciprocal", {alpha}), wave})});
  EXPECT_THAT(model.run(y),
              Holds({1, 2, 1}, {1 + std::pow(std::sin(1), 2), 1 + std::pow(std::sin(2), 2) / 2}, 1e-6));
  EXPECT_EQ(model.load().plan().kernels.size(), 1U);
}

} // namespace
} // namespace lamella::test
