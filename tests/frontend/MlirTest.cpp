#include "tests/frontend/Fixtures.h"

namespace lamella::test {
namespace {

using Mlir = InFolder;

TEST_F(Mlir, AGraphSurvivesItsOwnText) {
  std::string awkward = "a \"b\"\\\n#-} é";
  Graph graph;
  Value x = graph.input(awkward, {1, 9, 2}, {.layout = "nwc"}), y = x;
  for (DType dtype : {DType::f32, DType::bf16, DType::f8_e5m2, DType::s64, DType::u8, DType::boolean}) {
    for (int64_t count : {1, 2, 18}) {
      Tensor tensor({count == 18 ? 9 : 1, count == 1 ? 1 : 2}, dtype);
      tensor.set(0, 1);
      y = add(y, graph.constant(tensor, awkward), {awkward});
    }
  }
  graph.output(awkward, y, {.layout = "nwc", .overwrites = x});

  Graph loaded = load(graph.toMlir(), {}, "m.mlir");
  EXPECT_EQ(loaded.toMlir(), graph.toMlir());
  EXPECT_EQ(loaded.inputs()[0].name, awkward);
  EXPECT_EQ(loaded.outputs()[0].overwrites, 0);
}

TEST_F(Mlir, PortsWithoutNamesAreNumbered) {
  Graph graph =
      load("func.func @main(%a: tensor<2xf32>, %b: tensor<f16>) -> tensor<f16> { return %b : tensor<f16> }",
           {}, "m.mlir");
  EXPECT_EQ(graph.inputs()[1].name, "input1");
  EXPECT_EQ(graph.outputs()[0].name, "output0");
}

TEST_F(Mlir, RefusesModulesThatAreNoModel) {
  const std::pair<const char *, const char *> cases[] = {
      {"func.func @main( {", "m.mlir:1:17: error: expected"},
      {"module {}", "m.mlir: error: expected a func.func @main"},
      {"func.func private @main()", "with one block"},
      {"func.func @main(%x: tensor<?xf32>) { return }",
       "m.mlir:1:17: error: expected input 'input0' to be a tensor of fixed"},
      {"func.func @main(%x: tensor<2xf64>) { return }", "found tensor<2xf64>"},
      {"func.func @main(%x: tensor<2xf32, 1>) { return }", "needs a layout of rank 1"},
      {"func.func @main() { call @main() : () -> ()\nreturn }",
       "expected an op of the lamella dialect, found func.call"},
      {"func.func @main(%x: tensor<f32>) -> (tensor<f32> {lamella.overwrites = -1}) { return %x : "
       "tensor<f32> }",
       "overwrites an input that does not exist"},
  };
  for (auto [text, message] : cases)
    EXPECT_THAT(refusal(text, {}, "m.mlir"), HasSubstr(message)) << text;
}

TEST_F(Mlir, RefusesTextPastTheLimits) {
  auto aliases = [](int count, int usesOfEach) {
    std::string text = "#a0 = []\n";
    for (int n = 0; n < count; ++n) {
      text += "#a" + std::to_string(n + 1) + " = [0";
      for (int use = 0; use < usesOfEach; ++use)
        text += ", #a" + std::to_string(n);
      text += "]\n";
    }
    return text;
  };
  std::string sum = "func.func @main(%x: tensor<1xf32, #lamella.extents<[1";
  for (int n = 0; n < 2000; ++n)
    sum += " + d" + std::to_string(n) + "=1";
  const std::pair<std::string, const char *> cases[] = {
      {"#a = " + std::string(100'000, '['),
       "m.mlir:1:262: error: with aliases written out, brackets may nest"},
      {aliases(300, 1), "brackets may nest 256 deep"},
      {aliases(60, 2), "may have 8388608 opening brackets"},
      {"#a = " + std::string(5000, '9'), "may take 4096 bytes"},
      {"#a = affine_map<(d) -> (" + std::string(100'000, '-') + "d)>", "no use for an affine_map"},
      {sum + "]>>)", "the formula is too long"},
      {"ML\xEFR", "expected MLIR text, found bytecode"},
  };
  for (const auto &[text, message] : cases)
    EXPECT_THAT(refusal(text, {}, "m.mlir"), HasSubstr(message));
}

TEST_F(Mlir, ReadsTextAsEditorsSaveIt) {
  const std::string brackets(1000, '[');
  const Graph graph =
      load("\xEF\xBB\xBF// " + brackets + "\r\nfunc.func @main(%x: tensor<f32> {lamella.name = \"\\\"" +
               brackets + "\\\\\"}) {\r\nreturn }\r\n",
           {}, "m.mlir");
  EXPECT_EQ(graph.inputs()[0].name, '"' + brackets + '\\');
}

TEST_F(Mlir, OtherExtensionsAreRefused) {
  EXPECT_THAT(refusal("", {}, "m.pt"), HasSubstr("m.pt: error: expected a model whose name ends in .yaml"));
}

} // namespace
} // namespace lamella::test
