// What is worked out while a model is imported.
#include "tests/onnx/OnnxModel.h"

namespace lamella::test {
namespace {

using ::onnx::TensorProto;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

struct OnnxShapes : testing::Test {
  OnnxModel model;
  std::string x = model.input("x", counting({2, 3, 10}));
  std::string shape = model.node("Shape", {x});

  std::string index(int64_t value) { return model.stored(Tensor::of<int64_t>({}, {value})); }
  std::string cast(const std::string &input, int type) { return model.node("Cast", {input}, {{"to", type}}); }

  /// The values of `name`, which must be left as one constant.
  Tensor folded(const std::string &name) {
    Tensor result = model.run(name);
    std::string text = model.load().toMlir();
    EXPECT_THAT(text, Not(testing::ContainsRegex("= lamella\\.[^c]|= lamella\\.c[^o]|= lamella\\.conc")));
    return result;
  }
};

TEST_F(OnnxShapes, ReshapesToTheBatchSize) {
  std::string batch = model.node("Unsqueeze", {model.node("Gather", {shape, index(0)}), model.integers({0})});
  std::string target = model.node("Concat", {batch, model.integers({-1})}, {{"axis", 0}});
  EXPECT_THAT(folded(target), Holds({2}, {2, -1}));
  EXPECT_EQ(model.run(model.node("Reshape", {x, target})).shape(), (Shape{2, 30}));
}

TEST_F(OnnxShapes, StaysSymbolicOnDynamicAxes) {
  model.nameDimension(0, 0, "batch");
  model.nameDimension(0, 2, "length");
  std::string halved = model.node("MaxPool", {x}, {{"kernel_shape", Shape{2}}, {"strides", Shape{2}}});
  std::string restored = model.node("Resize", {halved, "", "", shape}, {{"nearest_mode", "floor"}});
  std::string batch = model.node("Unsqueeze", {model.node("Gather", {shape, index(0)}), model.integers({0})});
  std::string target = model.node("Concat", {batch, model.integers({-1})}, {{"axis", 0}});
  std::string rows = model.node("Reshape", {model.node("Sub", {restored, x}), target});
  model.output(model.node("Mul", {rows, cast(model.node("Gather", {shape, index(2)}), TensorProto::FLOAT)}));

  const Model compiled = model.load().compile();
  EXPECT_THAT(compiled.plan().dimensions, testing::Each(testing::Property(&Dimension::isOpen, true)));
  EXPECT_THAT(compiled.outputs()[0].extents, testing::ElementsAre("batch", "3 * length"));
  EXPECT_THAT(compiled.run({{"x", counting({1, 3, 3})}}).begin()->second,
              Holds({1, 9}, {3, 0, -3, 3, 0, -3, 3, 0, -3}));
}

TEST_F(OnnxShapes, ResolvesTheOpenExtentsOfAnExpand) {
  std::string wanted = model.integers({4, -1, -1});
  std::string ones = model.node("Expand", {index(1), model.node("Shape", {wanted})});
  std::string isOpen = model.node("Equal", {wanted, model.node("Neg", {ones})});
  EXPECT_THAT(folded(model.node("Where", {isOpen, ones, wanted})), Holds({3}, {4, 1, 1}));
}

TEST_F(OnnxShapes, DividesIntegersAsOnnxDoes) {
  std::string a = model.integers({7, -7}), b = model.integers({2});
  EXPECT_THAT(folded(model.node("Div", {a, b})), Holds({2}, {3, -3}));
  EXPECT_THAT(folded(model.node("Mod", {a, b})), Holds({2}, {1, 1}));
  EXPECT_THAT(folded(model.node("Mod", {a, b}, {{"fmod", 1}})), Holds({2}, {1, -1}));
  EXPECT_THAT(model.errorFor(model.node("Div", {a, index(0)})), HasSubstr("found no finite value"));
}

TEST_F(OnnxShapes, KeepsAllBitsOfAnInteger) {
  EXPECT_THAT(folded(model.node("Sub", {index(kLargest), index(kLargest - 1)})), Holds({}, {1}));
}

// 10 · 0.7f rounds to 7 in f32, and stays below it in f64.
TEST_F(OnnxShapes, RoundsInTheTypeThatTheModelNames) {
  for (auto [type, size] : {std::pair{TensorProto::FLOAT, 7}, {TensorProto::DOUBLE, 6}}) {
    std::string scaled = model.node("Mul", {cast(index(10), type), cast(model.number(0.7F), type)});
    EXPECT_THAT(folded(cast(model.node("Floor", {scaled}), TensorProto::INT64)), Holds({}, {1.0 * size}));
  }
}

// PyTorch lists pads from the last axis, in pairs. Its exporter reorders them so.
TEST_F(OnnxShapes, ReordersPads) {
  std::string pairs = model.node("Reshape", {model.integers({1, 2, 3, 4, 0, 0}), model.integers({-1, 2})});
  std::string reversed = model.node("Slice", {pairs, model.integers({-1}), model.integers({-kLargest}),
                                              model.integers({0}), model.integers({-1})});
  std::string pads = model.node("Reshape", {model.node("Transpose", {reversed}), model.integers({-1})});
  EXPECT_THAT(folded(pads), Holds({6}, {0, 3, 1, 0, 4, 2}));
}

TEST_F(OnnxShapes, CountsAndReduces) {
  EXPECT_THAT(folded(model.node("Range", {index(7), index(0), index(-3)})), Holds({3}, {7, 4, 1}));
  EXPECT_THAT(folded(model.node("ReduceProd", {shape}, {{"keepdims", 0}})), Holds({}, {60}));
  EXPECT_THAT(folded(model.node("Size", {x})), Holds({}, {60}));
  EXPECT_THAT(folded(model.node("Shape", {x}, {{"start", -2}, {"end", 9}})), Holds({2}, {3, 10}));
  EXPECT_THAT(folded(model.node("Tile", {shape, model.integers({2})})), Holds({6}, {2, 3, 10, 2, 3, 10}));
}

TEST_F(OnnxShapes, LeavesALargeFillToTheGraph) {
  model.output(model.node("ConstantOfShape", {model.integers({1 << 15, 1 << 15})}));
  EXPECT_THAT(model.load().toMlir(), HasSubstr("lamella.broadcast"));
  EXPECT_THAT(model.errorFor(model.node("Range", {index(0), index(kLargest), index(1)})),
              HasSubstr("expected a range of at most"));
  EXPECT_THAT(model.errorFor(model.node("Tile", {x, model.integers({kLargest, 1, 1})})),
              HasSubstr("the result is too large"));
}

TEST_F(OnnxShapes, LeavesWeightNormToTheCompiler) {
  // Each of the two filters is 3 and 4, and then zeros.
  Tensor filters({2, 3, 10});
  for (int64_t filter : {0, 30}) {
    filters.set(filter + 1, 3);
    filters.set(filter + 2, 4);
  }
  std::string v = model.stored(filters), gain = model.stored(Tensor::of({2, 1, 1}, Floats{5, 10}));
  std::string norm = model.node("ReduceL2", {v, model.integers({1, 2})});
  std::string weight = model.node("Mul", {model.node("Div", {v, norm}), gain});
  EXPECT_THAT(model.run(model.node("Conv", {x, weight})), Holds({2, 2, 1}, {11, 22, 221, 442}, 1e-4));
  EXPECT_THAT(model.load().toMlir(), HasSubstr("lamella.reduce sum"));
  for (const auto &kernel : model.load().plan().kernels)
    EXPECT_THAT(kernel.nodes, testing::Contains(HasSubstr("Conv")));
}

} // namespace
} // namespace lamella::test
