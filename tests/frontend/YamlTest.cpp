#include "tests/frontend/Fixtures.h"

#include <regex>

namespace lamella::test {
namespace {

struct Yaml : InFolder {
  /// The model's IR without its locations.
  static std::string irOf(const std::string &text) {
    std::string ir = load(text).toMlir();
    return std::regex_replace(ir, std::regex(R"( loc\([^)]*\)|#loc.*\n)"), "");
  }

  /// A model whose one node, on line 3, reads a [1, 4, 6, 6] input.
  static std::string withNode(const std::string &keys) {
    return "inputs: {x: {shape: [1, 4, 6, 6]}}\n"
           "weights: {w: {shape: [4, 4, 3, 3], fill: random}, v: {values: [1, 2, 3, 4]}}\n"
           "nodes: {y: {" +
           keys + "}}\noutputs: [y]\n";
  }

  static std::vector<double> weightValues(const std::string &declaration) {
    return valuesOf(
        load("weights: {w: " + declaration + "}\noutputs: [w]").compile().run(TensorMap()).at("w"));
  }
};

TEST_F(Yaml, KeysReachTheirOps) {
  const std::pair<const char *, const char *> cases[] = {
      {"conv, weight: w, bias: v, stride: [2, 1], padding: [[1, 0], 2], dilation: 2, algorithm: direct",
       "stride [2, 1] dilation [2, 2] padding [1, 2] [0, 2] algorithm direct"},
      {"deconv, weight: w, stride: 2, output_padding: 1, groups: 2", "groups 2 output_padding [1, 1]"},
      {"group_norm, groups: 2, weight: v, eps: 1e-3", "groups 2 eps 1.000000e-03"},
      {"batch_norm, mean: v, variance: v", "mean %0 variance %0 eps 1.000000e-05"},
      {"layer_norm", "axes [3] eps 1.000000e-05"},
      {"resample, mode: nearest, size: [3, 4], coordinates: asymmetric, rounding: ceil",
       "size [3, 4] asymmetric rounding ceil"},
      {"resample, mode: cubic, scale: 0.5, antialias: true",
       "cubic %arg0 axes [2, 3] size [3, 3] half_pixel {antialias}"},
      {"max_pool, kernel: 2, ceil_mode: True",
       "stride [2, 2] dilation [1, 1] padding [0, 0] [0, 0] {ceil_mode}"},
      {"avg_pool, kernel: 3, padding: 1", "{count_include_pad}"},
      {"avg_pool, kernel: 3, padding: 1, count_include_pad: false", "padding [1, 1] [1, 1] :"},
      {"global_avg_pool", "reduce mean %arg0 axes [2, 3]"},
      {"softmax, axis: -1", "softmax %arg0 axes [3]"},
      {"amin, axes: [1], keepdim: yes", "-> tensor<1x1x6x6xf32>"},
      {"leaky_relu", "dense<0.00999999977>"},
      {"clip, max: .inf", "dense<0x7F800000>"},
      {"prelu, weight: v", "to [4, 1, 1]"},
      {"slice, axis: 1, stop: -1, step: 2", "axis 1 start 0 size 2 step 2"},
      {"pad, padding: [[1, 2]], mode: reflect", "reflect %arg0 by [0, 0, 0, 1] [0, 0, 0, 2]"},
      {"reshape, shape: [2, -1]", "to [2, 72]"},
      {"quantize, scale: v, zero_point: 3, dtype: u8", "-> tensor<1x4x6x6xui8>"},
      {"gelu_tanh, dtype: bf16", "\"gelu_tanh\"(%arg0) : (tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xbf16>"},
  };
  for (auto [keys, ir] : cases)
    EXPECT_THAT(irOf(withNode(std::string("input: x, op: ") + keys)), HasSubstr(ir)) << keys;
}

TEST_F(Yaml, FilesAsPeopleWriteThemGiveTheSameModel) {
  std::string clean = withNode("op: conv, input: x, weight: w, stride: 2"), ir = irOf(clean);
  EXPECT_EQ(irOf("\xEF\xBB\xBF" + clean), ir);
  EXPECT_EQ(irOf(std::regex_replace(clean, std::regex("\n"), "  # note\r\n\r\n")), ir);
  EXPECT_EQ(irOf(std::regex_replace(clean, std::regex("\n"), "\r")), ir);
  EXPECT_EQ(irOf("%YAML 1.2\n---\n" + clean + "...\n"), ir);
  EXPECT_EQ(irOf(withNode("op: conv, input: 'x', weight: w, bias: null, stride: ['2', 2.0], padding: +0")),
            ir);
  EXPECT_EQ(irOf("anchors: [&a {op: conv, stride: 3}, &b {op: relu, weight: w}]\n" +
                 withNode("<<: [*a, *b], input: x, stride: 2")),
            ir);
  std::string utf16 = "\xFF\xFE";
  for (char c : clean)
    utf16 += {c, '\0'};
  EXPECT_EQ(irOf(utf16), ir);
}

TEST_F(Yaml, ALongChainMayBeWrittenBackwards) {
  std::string text = "inputs: {n0: {shape: [3]}}\noutputs: [n10000]\nnodes:\n";
  for (int n = 10000; n > 0; --n)
    text += "  n" + std::to_string(n) + ": {op: neg, input: n" + std::to_string(n - 1) + "}\n";
  EXPECT_THAT(load(text).toMlir(), HasSubstr("%9999 = lamella.map \"neg\"(%9998)"));
}

TEST_F(Yaml, GroupNormNamesItsStatistics) {
  Graph graph =
      load("inputs: {x: {shape: [2, 6, 5]}}\n"
           "nodes: {deviation: {op: sqrt, input: n/variance}, n: {op: group_norm, input: x, groups: 3}}\n"
           "outputs: [n/mean, deviation]");
  EXPECT_EQ(graph.outputs()[0].name, "n/mean");
  EXPECT_THAT(graph.outputs()[1].shape, ElementsAre(2, 3));
}

TEST_F(Yaml, OutputsTakeLayoutsAndOverwrite) {
  Graph graph =
      load("inputs: {a: {shape: []}, x: {shape: [1, 5, 2], layout: nCw4c, dtype: f16}}\n"
           "nodes: {y: {op: mul, inputs: [x, a]}}\noutputs: {y: {layout: nCw4c, overwrites: x}, a: }");
  EXPECT_THAT(graph.outputs()[0].storedShape, ElementsAre(1, 2, 2, 4));
  EXPECT_EQ(graph.outputs()[0].overwrites, 1);
  EXPECT_EQ(graph.outputs()[1].name, "a");
}

TEST_F(Yaml, DimensionsStayOpenUnlessAnOptionOrAnArrayFixesThem) {
  std::string text = "inputs: {x: {shape: [N, C, W], layout: nwc}, z: {shape: [W, T]}}\n"
                     "nodes: {y: {op: reshape, input: z, shape: [T, W]}}\noutputs: [x, y]";
  Graph graph =
      load(text, {.dims = {{"N", 2}}, .arrayShapes = {{"x", {9, 5, 3}}}, .typical = {{"W", 9}, {"T", 4}}});
  EXPECT_THAT(graph.outputs()[0].extents, ElementsAre("2", "3", "W"));
  EXPECT_THAT(graph.outputs()[1].shape, ElementsAre(4, 9));
  EXPECT_THAT(load(text).outputs()[0].extents, ElementsAre("N", "C", "W"));
  EXPECT_EQ(refusal(text, {.dims = {{"n", 2}}}),
            "m.yaml: error: the model has no dimension named 'n'; it has N, C, W, T");
  EXPECT_THAT(refusal(text, {.arrayShapes = {{"x", {5, 3}}}}),
              HasSubstr("an array of rank 3, found shape [5, 3]"));
}

TEST_F(Yaml, WeightsLieBesideTheModel) {
  std::filesystem::create_directory("my models");
  writeSafetensors("my models/w.safetensors", {{"w", Tensor({3, 5})}, {"x", Tensor({1})}});
  std::string start = "weights: w.safetensors\ninputs: {x: {shape: [1]}}\n";
  EXPECT_THAT(load(start + "outputs: [w]", {}, "my models/m.YML").outputs()[0].shape, ElementsAre(3, 5));
  EXPECT_THAT(refusal(start + "outputs: [x]", {}, "my models/m.yml"),
              HasSubstr("'x' names both a stored weight and an input"));
}

TEST_F(Yaml, DeclaredWeightsHoldTheirValues) {
  EXPECT_THAT(weightValues("{values: [[1, 2.5], [-3, 1e2]]}"), ElementsAre(1, 2.5, -3, 100));
  EXPECT_THAT(weightValues("{values: [300, -1], shape: [2, 1], dtype: u8}"), ElementsAre(255, 0));
  EXPECT_THAT(weightValues("{shape: [2], fill: ones}"), ElementsAre(1, 1));
  EXPECT_THAT(weightValues("{shape: [2], fill: -0.5}"), ElementsAre(-0.5, -0.5));
  std::vector<double> random = weightValues("{shape: [100, 25], fill: random}");
  EXPECT_EQ(random, weightValues("{shape: [100, 25], fill: random}"));
  double squares = 0;
  for (double value : random)
    squares += value * value;
  EXPECT_NEAR(squares / 2500, 1.0 / 25, 0.003);
}

TEST_F(Yaml, ANameThatLooksLikeANumberMustBeQuoted) {
  auto model = [](const std::string &operands) {
    return "inputs: {1: {shape: [2]}}\nnodes: {y: {op: sub, inputs: " + operands + "}}\noutputs: [y]";
  };
  EXPECT_THAT(irOf(model("[1.0, '1']")), HasSubstr("\"sub\"(%0, %arg0)"));
  EXPECT_THAT(refusal(model("[1, '1']")), HasSubstr("1 is both a number and a tensor's name"));
}

TEST_F(Yaml, MistakesInANodePointAtTheirCause) {
  const std::pair<const char *, const char *> cases[] = {
      {"op: ConvTranspose2d", "3:17: error: node 'y': unknown op 'ConvTranspose2d'; did you mean 'deconv'?"},
      {"op: Conv", "did you mean 'conv'?"},
      {"input: x", "3:9: error: node 'y': the key 'op' is missing"},
      {"op: max_pool, kernel_size: 2",
       "3:27: error: node 'y': unknown key 'kernel_size'; did you mean 'kernel'?"},
      {"op: relu, slope: 2", "unknown key 'slope'; expected one of op, input, dtype"},
      {"op: add, input: x", "did you mean 'inputs'?"},
      {"op:relu", "expected a space after the colon in 'op:relu'"},
      {"op: relu, input:x", "expected a space after the colon in 'input:x'"},
      {"op: relu, input: z", "3:30: error: node 'y': no input, weight or node is named 'z'"},
      {"op: relu, input: [x]", "expected a name for 'input', found a list of 1"},
      {"op: relu, input: x, input: x", "'input' is given twice; the first is on line 3"},
      {"op: relu, input: y", "it is part of a cycle: 'y' reads 'y'"},
      {"op: relu, input: x, dtype: float16", "unknown dtype 'float16'; did you mean 'f16'?"},
      {"op: conv, input: x, weight: w, stride: 2.5", "expected a whole number for 'stride', found '2.5'"},
      {"op: conv, input: x, weight: w, stride: 1e30", "expected a smaller number for 'stride'"},
      {"op: conv, input: x, weight: w, padding: [[1, 2, 3], 1]",
       "a [before, after] pair for 'padding', found a list of 3"},
      {"op: conv, input: x, weight: w, groups: 2",
       "3:9: error: node 'y': weight 'w' expects 8 input channels in 2 groups, but input 'x' has 4"},
      {"op: resample, input: x, mode: bilinear", "unknown mode 'bilinear'; did you mean 'linear'?"},
      {"op: sum, input: x, keepdim: maybe", "expected true or false for 'keepdim', found 'maybe'"},
      {"op: elu, input: x, alpha: '0,5'", "expected a number for 'alpha', found '0,5'"},
      {"op: add, inputs: [x, x, x]", "a list of two operands for 'inputs', found a list of 3"},
      {"op: add, inputs: [1, 2]", "expected a tensor among its inputs"},
      {"op: concat, inputs: []", "at least one tensor"},
      {"op: clip, input: x", "expected a 'min', a 'max' or both"},
      {"op: cast, input: x", "the key 'dtype' is missing"},
  };
  for (auto [keys, message] : cases)
    EXPECT_THAT(refusal(withNode(keys)), HasSubstr(message)) << keys;
}

TEST_F(Yaml, MistakesInAFilePointAtTheirCause) {
  const std::pair<const char *, const char *> cases[] = {
      {"# nothing yet",
       "m.yaml:1:1: error: expected a model: a mapping with inputs, nodes and outputs, found nothing"},
      {"inputs: {x: {shape: [1}\n", "m.yaml:1:23: error: this is not valid YAML"},
      {"inputs:\n\tx: {shape: [1]}\n", "indent with spaces, not with tabs"},
      {"outputs: [x]\n---\noutputs: [y]", "m.yaml:3:1: error: expected the file to end with the model"},
      {"```yaml\noutputs: [x]", "remove the Markdown fence"},
      {"a:\n  b: 1\n  c:\u00A02\n  d: 3", "no-break space"},
      {"output: [x]", "did you mean 'outputs'?"},
      {"outputs: []", "expected at least one output"},
      {"nodes: [a, b]", "expected a mapping for 'nodes', found a list of 2"},
      {"inputs: {x: {shape: [-1, 3]}}", "an extent of at least 0, or a name such as N"},
      {"inputs: {x: {shape: [1 3]}}", "a whole number or a dimension's name for 'shape', found '1 3'"},
      {"inputs: {x: {shape: [1]}}\nnodes: {x: {}}",
       "2:9: error: 'x' is already the name of an input, on line 1"},
      {"inputs: {x: {shape: [1]}}\noutputs: [x, x]", "2:14: error: there are two outputs named 'x'"},
      {"nodes: {a: {op: neg, input: b}, b: {op: neg, input: a}}", "'a' reads 'b' reads 'a'"},
      {"inputs: {x: {shape: (1, 2)}}", "unknown key '2)'; write a list in square brackets"},
      {"inputs:\n  x:\n    shape: (1, 2)", "found '(1, 2)'; write a list in square brackets"},
      {"inputs: {x: {shape: [1], dtype: torch.int64}}", "did you mean 's64'?"},
      {"weights: absent.safetensors", "absent.safetensors"},
      {"weights: {w: {shape: [2]}}", "weight 'w': expected either 'values', or a 'shape' and a 'fill'"},
      {"weights: {w: {values: [[1, 2], [3]]}}", "1:32: error: weight 'w': expected a list of 2"},
      {"weights: {w: {values: [1, 2], shape: [3]}}", "expected 3 values for shape [3], found 2"},
      {"weights: {w: {shape: [100000, 100000], fill: 1}}", "pass their limit"},
      {"weights: {v: {shape: [1], fill: none}, w: {shape: [1073741824], fill: 1}}", "pass their limit"},
      {"weights: {w: {shape: [1, 1, 1, 1, 1, 1, 1, 1, 1], fill: 1}}", "a rank of at most 8, found 9"},
      {"weights: {w: {shape: [-2], fill: 1}}", "shape [-2] is negative or too large"},
      {"nodes: {<<: 3}", "after '<<'"},
      {"nodes: {[a]: 3}", "expected a name as a key"},
      {"anchors: &a [*a]", "an alias may not stand inside what it names"},
  };
  for (auto [text, message] : cases)
    EXPECT_THAT(refusal(text), HasSubstr(message)) << text;
}

TEST_F(Yaml, RefusesFilesPastTheLimits) {
  EXPECT_THAT(refusal(std::string(1000, '[') + std::string(1000, ']')), HasSubstr("may nest 32 deep"));
  EXPECT_THAT(refusal(std::string(9 << 20, '#')), HasSubstr("may take 8 MiB"));
  EXPECT_THAT(refusal(std::string(2 << 20, '[')), HasSubstr("commas and opening brackets"));
  std::string doubling = "anchors:\n- &a0 x\n";
  for (int n = 0; n < 70; ++n)
    doubling +=
        "- &a" + std::to_string(n + 1) + " [*a" + std::to_string(n) + ", *a" + std::to_string(n) + "]\n";
  EXPECT_THAT(refusal(doubling), HasSubstr("with its aliases written out"));
  std::string repeating = "anchors: [&a " + std::string(1 << 20, 'x');
  for (int n = 0; n < 100; ++n)
    repeating += ", *a";
  EXPECT_THAT(refusal(repeating + "]"), HasSubstr("with its aliases written out"));
}

} // namespace
} // namespace lamella::test
