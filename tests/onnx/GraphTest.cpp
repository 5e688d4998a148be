// The graph as a whole: its order, its boundary, and what it may not hold.
#include "tests/onnx/OnnxModel.h"

namespace lamella::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

auto IsPort(const std::string &name, const Shape &shape) {
  return AllOf(Field(&Port::name, name), Field(&Port::shape, shape));
}

struct OnnxGraph : testing::Test {
  OnnxModel model;
  std::string x = model.input("x", Tensor::of({1, 3}, Floats{-1, 2, 3}));
};

TEST_F(OnnxGraph, ListsEveryUnsupportedOpInOneError) {
  std::string y = model.node("Relu", {model.node("TopK", {model.node("LSTM", {model.node("TopK", {x})})})});
  model.graph().mutable_node(3)->set_domain("com.example");
  EXPECT_THAT(model.errorFor(y),
              AllOf(HasSubstr("3 ops that Lamella lacks"), HasSubstr("\n  LSTM: node 'LSTM_2'"),
                    HasSubstr("\n  TopK: nodes 'TopK_1', 'TopK_3'"),
                    HasSubstr("\n  com.example.Relu: node 'Relu_4'")));
}

TEST_F(OnnxGraph, IgnoresNodesThatNoOutputNeeds) {
  model.node("LSTM", {x});
  EXPECT_THAT(model.run(model.node("Relu", {x})), Holds({1, 3}, {0, 2, 3}));
}

TEST_F(OnnxGraph, TakesNodesInAnyOrder) {
  std::string y = model.node("Neg", {model.node("Relu", {x})});
  model.graph().mutable_node()->SwapElements(0, 1);
  EXPECT_THAT(model.run(y), Holds({1, 3}, {0, -2, -3}));
}

TEST_F(OnnxGraph, RefusesACycle) {
  std::string y = model.node("Neg", {model.node("Add", {x, "Neg_2:0"})});
  EXPECT_THAT(model.errorFor(y), HasSubstr("expected a graph with no cycle"));
}

TEST_F(OnnxGraph, ImportsALongChainInReverseOrder) {
  std::string y = x;
  for (int step = 0; step < 10'000; ++step)
    y = model.node("Neg", {y});
  std::ranges::reverse(model.graph().mutable_node()->pointer_begin(),
                       model.graph().mutable_node()->pointer_end());
  model.output(y);
  EXPECT_THAT(model.load().outputs(), ElementsAre(IsPort(y, {1, 3})));
}

TEST_F(OnnxGraph, NamesTheNodeAndWhatIsWrongWithIt) {
  EXPECT_EQ(model.errorFor(model.node("Softmax", {x}, {{"axis", 2}})),
            model.save().string() +
                ": error: node 'Softmax_1': expected an axis of a tensor of rank 2, found 2");
  EXPECT_THAT(model.errorFor(model.node("Relu", {"z"})), HasSubstr("named 'z', found none"));
  EXPECT_THAT(model.errorFor(model.node("Sub", {x})), HasSubstr("expected input 2 of Sub"));
  EXPECT_THAT(model.errorFor(model.node("Relu", {x, x})), HasSubstr("at most 1 inputs"));
  EXPECT_THAT(model.errorFor(model.node("Add", {x, x}, {{"broadcast", 1}})), HasSubstr("found 'broadcast'"));
  EXPECT_THAT(model.errorFor(model.node("Elu", {x}, {{"alpha", 1}})), HasSubstr("to be FLOAT, found INT"));
  EXPECT_THAT(model.errorFor(model.node("Gelu", {x}, {{"approximate", "fast"}})),
              HasSubstr("one of none, tanh"));
  EXPECT_THAT(model.errorFor(model.node("Dropout", {x}, {}, 2)[1]), HasSubstr("does not compute output 2"));
  EXPECT_THAT(model.errorFor(model.node("Add", {x, model.floats({1, 2})})), HasSubstr("node 'Add_9'"));
}

TEST_F(OnnxGraph, TakesAWeightThatIsListedAsAnInput) {
  std::string weight = model.number(2);
  model.input(weight, Tensor(Shape{}));
  model.feeds.erase(weight);
  EXPECT_THAT(model.run(model.node("Mul", {x, weight})), Holds({1, 3}, {-2, 4, 6}));
}

TEST_F(OnnxGraph, SizesEachInputOnItsOwn) {
  model.output(model.node("Concat", {x, model.input("z", Tensor({1, 3}))}, {{"axis", 1}}));
  model.nameDimension(0, 1, "width");
  model.nameDimension(1, 1, "width");
  model.options.typical = {{"width", 9}};
  EXPECT_THAT(model.load().inputs(), ElementsAre(IsPort("x", {1, 9}), IsPort("z", {1, 9})));
  EXPECT_THAT(model.load().outputs()[0].extents, ElementsAre("1", "2 * width"));
  model.options.typical = {};
  model.options.arrayShapes = {{"x", {1, 4}}, {"z", {1, 5}}};
  EXPECT_THAT(model.load().inputs(), ElementsAre(IsPort("x", {1, 4}), IsPort("z", {1, 5})));
  model.options.dims = {{"width", 6}};
  EXPECT_THAT(model.load().inputs(), ElementsAre(IsPort("x", {1, 6}), IsPort("z", {1, 6})));
  model.options.shapes = {{"z", {1, 7}}};
  EXPECT_THAT(model.load().inputs(), ElementsAre(IsPort("x", {1, 6}), IsPort("z", {1, 7})));
}

TEST_F(OnnxGraph, LetsAShapeOverrideTheFilesButNotItsRank) {
  model.output(model.node("Relu", {x}));
  *model.graph().mutable_output(0)->mutable_type() = model.graph().input(0).type();
  model.options.shapes = {{"x", {4, 5}}};
  EXPECT_THAT(model.load().outputs(), ElementsAre(IsPort("Relu_1:0", {4, 5})));
  EXPECT_THAT(errorOf(model.save(), {.shapes = {{"x", {4}}}}),
              HasSubstr("expected a shape like [1, 3], found [4]"));
  EXPECT_THAT(errorOf(model.save(), {.shapes = {{"Relu_1:0", {4}}}}), HasSubstr("the inputs are 'x'"));
}

TEST_F(OnnxGraph, CompilesAPartBetweenUnsupportedOps) {
  std::string start = model.node("LSTM", {x}), end = model.node("Neg", {start});
  model.output(model.node("TopK", {end}));
  model.options = {.from = {start}, .to = {end}};
  EXPECT_THAT(errorOf(model.save(), model.options), HasSubstr("give one with --shape " + start));
  model.options.arrayShapes = {{start, {2}}};
  Model part = model.load().compile();
  EXPECT_THAT(part.inputs(), ElementsAre(IsPort(start, {2})));
  EXPECT_THAT(part.run({{start, Tensor::of({2}, Floats{1, 2})}}).at(end), Holds({2}, {-1, -2}));
}

TEST_F(OnnxGraph, CutsAtOneOutputOfANode) {
  Names parts = model.node("Split", {x}, {{"axis", 1}}, 3);
  model.options = {.shapes = {{parts[0], {1, 1}}}, .from = {parts[0]}};
  model.feeds[parts[0]] = Tensor::of({1, 1}, Floats{10});
  EXPECT_THAT(model.run(model.node("Add", {parts[0], parts[2]})), Holds({1, 1}, {13}));
}

TEST_F(OnnxGraph, ExplainsACutAtAWrongName) {
  std::string aside = model.node("Neg", {x});
  model.output(model.node("Relu", {x}));
  EXPECT_THAT(errorOf(model.save(), {.to = {"z"}}), HasSubstr("after --to, but the model has no 'z'"));
  EXPECT_THAT(errorOf(model.save(), {.to = {"Relu_2"}}), HasSubstr("which reads 'x' and gives 'Relu_2:0'"));
  EXPECT_THAT(errorOf(model.save(), {.from = {aside}}), HasSubstr("a tensor that the outputs depend on"));
}

TEST_F(OnnxGraph, FixesAnInputsValue) {
  std::string y = model.node("Reshape", {x, model.input("shape", Tensor({2}, DType::s64))});
  model.feeds.erase("shape");
  EXPECT_THAT(model.errorFor(y), AllOf(HasSubstr("found 'shape'"), HasSubstr("--constant")));
  model.options.constants["shape"] = Tensor::of({2}, Floats{3, 1});
  EXPECT_THAT(model.run(y), Holds({3, 1}, {-1, 2, 3}));
  model.options.constants["shape"] = Tensor::of({2}, Floats{1.5, 2});
  EXPECT_THAT(model.errorFor(y), HasSubstr("constant 'shape': expected values of type int64, found 1.5"));
  model.options.constants["shape"] = Tensor::of({3}, Floats{1, 1, 3});
  EXPECT_THAT(model.errorFor(y), HasSubstr("expected values for the shape [2], found [3]"));
}

TEST_F(OnnxGraph, FillsAConstantWithOneNumber) {
  std::string y = model.node("Mul", {x, model.input("gain", Tensor({1, 3}))});
  model.feeds.erase("gain");
  model.options.constants["gain"] = Tensor::of<int64_t>({1}, {2});
  EXPECT_THAT(model.run(y), Holds({1, 3}, {-2, 4, 6}));
}

TEST_F(OnnxGraph, ImportsOnlyTheBranchThatIsTaken) {
  auto branch = [](const std::string &op) {
    OnnxModel inner;
    inner.output(inner.node(op, {"Neg_1:0"}));
    return inner.graph();
  };
  model.node("Neg", {x});
  std::string y = model.node("If", {model.input("flag", Tensor({}, DType::boolean))},
                             {{"then_branch", branch("Relu")}, {"else_branch", branch("LSTM")}});
  model.feeds.erase("flag");
  EXPECT_THAT(model.errorFor(y),
              AllOf(HasSubstr("expected a constant as input 1 of If"), Not(HasSubstr("LSTM"))));
  model.options.constants["flag"] = Tensor::of({}, Floats{1});
  EXPECT_THAT(model.run(y), Holds({1, 3}, {1, 0, 0}));
  model.options.constants["flag"] = Tensor::of({}, Floats{0});
  EXPECT_THAT(model.errorFor(y), HasSubstr("LSTM: node 'LSTM_1'"));
}

} // namespace
} // namespace lamella::test
