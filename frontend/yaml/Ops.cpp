#include "frontend/yaml/Ops.h"

#include <llvm/ADT/StringExtras.h>

namespace lamella::yaml {
namespace {

using llvm::StringRef;

/// One node's keys, as the builder's types.
class Keys {
public:
  Keys(const Field &field, Names &names) : field(field), names(names) {
    if (std::optional<Field> dtype = field.find("dtype"))
      node.dtype = dtype->dtype();
  }

  Value tensor(StringRef key) const { return names.tensor(field.require(key)); }
  Value input() const { return tensor("input"); }
  DType dtype() const { return field.require("dtype").dtype(); }

  std::vector<Field> two() const {
    Field inputs = field.require("inputs");
    if (inputs.items().size() != 2)
      inputs.failExpecting("a list of two operands");
    return inputs.items();
  }

  template <typename T> T required(StringRef key) const {
    T value{};
    assign(field.require(key), value);
    return value;
  }

  /// Leaves `option` at its default where the key is absent.
  template <typename T> void read(StringRef key, T &option) const {
    if (std::optional<Field> value = field.find(key))
      assign(*value, option);
  }

  template <typename Options> void readAffine(Options &options) const {
    read("weight", options.weight);
    read("bias", options.bias);
    read("eps", options.eps);
  }

  /// A number, or a list whose items are numbers or `[before, after]` pairs.
  template <typename Options> void readPadding(Options &options) const {
    std::optional<Field> padding = field.find("padding");
    if (!padding)
      return;
    std::vector<int64_t> before, after;
    for (const Field &item : padding->items()) {
      std::vector<Field> ends = item.items();
      if (item.isList() && ends.size() != 2)
        item.failExpecting("a number or a [before, after] pair");
      before.push_back(ends.front().integer());
      after.push_back(ends.back().integer());
    }
    options.padding = padding->isList() ? PerAxis(before) : PerAxis(before.front());
    options.paddingAfter = padding->isList() ? PerAxis(after) : PerAxis();
  }

  const Field &field;
  Names &names;
  Node node;

private:
  void assign(const Field &from, Value &to) const { to = names.tensor(from); }
  void assign(const Field &from, std::optional<Operand> &to) const { to = names.operand(from); }
  void assign(const Field &from, Extent &to) const { to = names.extent(from); }
  void assign(const Field &from, int64_t &to) const { to = names.extent(from).fixed(); }
  static void assign(const Field &from, double &to) { to = from.real(); }
  static void assign(const Field &from, bool &to) { to = from.boolean(); }
  static void assign(const Field &from, Algorithm &to) {
    to = from.choice<Algorithm>({"auto", "direct", "winograd"});
  }
  static void assign(const Field &from, ResampleMode &to) {
    to = from.choice<ResampleMode>({"nearest", "linear", "cubic"});
  }
  static void assign(const Field &from, Coordinates &to) {
    to = from.choice<Coordinates>({"half_pixel", "align_corners", "asymmetric"});
  }
  static void assign(const Field &from, Rounding &to) {
    to = from.choice<Rounding>({"floor", "ceil", "half_up", "half_down"});
  }
  static void assign(const Field &from, PadMode &to) {
    to = from.choice<PadMode>({"constant", "reflect", "replicate", "circular"});
  }
  template <typename T> void assign(const Field &from, std::optional<T> &to) const {
    assign(from, to.emplace());
  }
  template <typename T> void assign(const Field &from, std::vector<T> &to) const {
    to.clear();
    for (const Field &item : from.items())
      assign(item, to.emplace_back());
  }
  template <typename T> void assign(const Field &from, PerAxisOf<T> &to) const {
    assign(from, to.values);
    to.isNumber = !from.isList();
  }
};

template <auto function> Value readConv(const Keys &keys) {
  ConvOptions options;
  keys.read("bias", options.bias);
  keys.read("stride", options.stride);
  keys.readPadding(options);
  keys.read("output_padding", options.outputPadding);
  keys.read("dilation", options.dilation);
  keys.read("groups", options.groups);
  keys.read("algorithm", options.algorithm);
  return function(keys.input(), keys.tensor("weight"), options, keys.node);
}

Value readGroupNorm(const Keys &keys) {
  GroupNormOptions options{.groups = keys.required<int64_t>("groups")};
  keys.readAffine(options);
  keys.read("mean", options.mean);
  keys.read("variance", options.variance);
  if (!options.mean && !options.variance) {
    Moments own = moments(keys.input(), options.groups);
    options.mean = own.mean;
    options.variance = own.variance;
    for (const auto &[suffix, value] :
         {std::pair(kMeanSuffix, own.mean), std::pair(kVarianceSuffix, own.variance)})
      if (std::string name = keys.field.key() + suffix.str();
          keys.names.isDeclared(name) || !keys.names.bind(name, value))
        keys.field.failAtKey("it names a statistic '" + name + "', but that name is taken");
  }
  return groupNorm(keys.input(), options, keys.node);
}

Value readBatchNorm(const Keys &keys) {
  BatchNormOptions options{.mean = keys.tensor("mean"), .variance = keys.tensor("variance")};
  keys.readAffine(options);
  return batchNorm(keys.input(), options, keys.node);
}

Value readLayerNorm(const Keys &keys) {
  LayerNormOptions options;
  keys.readAffine(options);
  keys.read("axes", options.axes);
  return layerNorm(keys.input(), options, keys.node);
}

Value readResample(const Keys &keys) {
  ResampleOptions options{.mode = keys.required<ResampleMode>("mode")};
  keys.read("size", options.size);
  keys.read("scale", options.scale);
  keys.read("axes", options.axes);
  keys.read("coordinates", options.coordinates);
  keys.read("rounding", options.rounding);
  keys.read("cubic_coefficient", options.cubicCoefficient);
  keys.read("antialias", options.antialias);
  keys.read("exclude_outside", options.excludeOutside);
  return resample(keys.input(), options, keys.node);
}

template <auto function> Value readPool(const Keys &keys) {
  PoolOptions options{.kernel = keys.required<PerAxis>("kernel")};
  keys.read("stride", options.stride);
  keys.readPadding(options);
  keys.read("dilation", options.dilation);
  keys.read("ceil_mode", options.ceilMode);
  keys.read("count_include_pad", options.countIncludePad);
  return function(keys.input(), options, keys.node);
}

Value readGlobalAvgPool(const Keys &keys) { return globalAvgPool(keys.input(), keys.node); }

Value readLinear(const Keys &keys) {
  Value bias;
  keys.read("bias", bias);
  return linear(keys.input(), keys.tensor("weight"), bias, keys.node);
}

Value readMatmul(const Keys &keys) {
  std::vector<Field> inputs = keys.two();
  return matmul(keys.names.tensor(inputs[0]), keys.names.tensor(inputs[1]), keys.node);
}

Value readSoftmax(const Keys &keys) {
  return softmax(keys.input(), keys.required<int64_t>("axis"), keys.node);
}

template <auto function> Value readReduction(const Keys &keys) {
  ReduceOptions options;
  keys.read("axes", options.axes);
  keys.read("keepdim", options.keepdim);
  return function(keys.input(), options, keys.node);
}

Value readUnary(const Keys &keys) { return map(keys.field.require("op").name(), {keys.input()}, keys.node); }

Value readBinary(const Keys &keys) {
  std::vector<Field> inputs = keys.two();
  std::vector<Operand> operands{keys.names.operand(inputs[0]), keys.names.operand(inputs[1])};
  if (operands[0].number && operands[1].number)
    inputs[0].fail("expected a tensor among its inputs, found two numbers");
  return map(keys.field.require("op").name(), operands, keys.node);
}

Value readLeakyRelu(const Keys &keys) {
  double alpha = 0.01;
  keys.read("alpha", alpha);
  return leakyRelu(keys.input(), alpha, keys.node);
}

Value readElu(const Keys &keys) {
  double alpha = 1;
  keys.read("alpha", alpha);
  return elu(keys.input(), alpha, keys.node);
}

Value readClip(const Keys &keys) {
  ClipOptions options;
  keys.read("min", options.min);
  keys.read("max", options.max);
  if (!options.min && !options.max)
    keys.field.failAtKey("expected a 'min', a 'max' or both");
  return clip(keys.input(), options, keys.node);
}

Value readPrelu(const Keys &keys) { return prelu(keys.input(), keys.tensor("weight"), keys.node); }

Value readConcat(const Keys &keys) {
  auto inputs = keys.required<std::vector<Value>>("inputs");
  if (inputs.empty())
    keys.field.require("inputs").failExpecting("at least one tensor");
  int64_t axis = 1;
  keys.read("axis", axis);
  return concat(inputs, axis, keys.node);
}

Value readSlice(const Keys &keys) {
  SliceOptions options{.axis = keys.required<int64_t>("axis")};
  keys.read("start", options.start);
  keys.read("stop", options.stop);
  keys.read("step", options.step);
  return slice(keys.input(), options, keys.node);
}

Value readPad(const Keys &keys) {
  PadOptions options;
  keys.field.require("padding");
  keys.readPadding(options);
  keys.read("mode", options.mode);
  keys.read("value", options.value);
  return pad(keys.input(), options, keys.node);
}

Value readReshape(const Keys &keys) {
  return reshape(keys.input(), keys.required<std::vector<Extent>>("shape"), keys.node);
}

Value readTranspose(const Keys &keys) {
  return transpose(keys.input(), keys.required<std::vector<int64_t>>("perm"), keys.node);
}

Value readPixelShuffle(const Keys &keys) {
  return pixelShuffle(keys.input(), keys.required<int64_t>("factor"), keys.node);
}

Value readCast(const Keys &keys) { return cast(keys.input(), keys.dtype(), keys.node); }

QuantizationOptions readScales(const Keys &keys) {
  QuantizationOptions options{.scale = keys.names.operand(keys.field.require("scale"))};
  keys.read("zero_point", options.zeroPoint);
  keys.read("axis", options.axis);
  return options;
}

Value readQuantize(const Keys &keys) {
  return quantize(keys.input(), keys.dtype(), readScales(keys), keys.node);
}
Value readDequantize(const Keys &keys) { return dequantize(keys.input(), readScales(keys), keys.node); }

/// Each string is a list of words.
struct Syntax {
  StringRef ops, operandKeys, otherKeys;
  Value (*read)(const Keys &);
};

constexpr Syntax kSyntax[] = {
    {"conv", "input weight bias", "stride padding dilation groups algorithm", readConv<conv>},
    {"deconv", "input weight bias", "stride padding output_padding dilation groups algorithm",
     readConv<deconv>},
    {"group_norm", "input weight bias mean variance", "groups eps", readGroupNorm},
    {"batch_norm", "input weight bias mean variance", "eps", readBatchNorm},
    {"layer_norm", "input weight bias", "eps axes", readLayerNorm},
    {"resample", "input",
     "mode size scale axes coordinates rounding cubic_coefficient antialias exclude_outside", readResample},
    {"max_pool", "input", "kernel stride padding dilation ceil_mode", readPool<maxPool>},
    {"avg_pool", "input", "kernel stride padding dilation ceil_mode count_include_pad", readPool<avgPool>},
    {"global_avg_pool", "input", "", readGlobalAvgPool},
    {"linear", "input weight bias", "", readLinear},
    {"matmul", "inputs", "", readMatmul},
    {"softmax", "input", "axis", readSoftmax},
    {"sum", "input", "axes keepdim", readReduction<sum>},
    {"mean", "input", "axes keepdim", readReduction<mean>},
    {"amax", "input", "axes keepdim", readReduction<amax>},
    {"amin", "input", "axes keepdim", readReduction<amin>},
    {"add sub mul div pow min max", "inputs", "", readBinary},
    {"relu sigmoid tanh silu gelu gelu_tanh mish softplus hardsigmoid hardswish exp log sqrt rsqrt erf sin "
     "cos "
     "abs neg square reciprocal round floor ceil trunc sign identity",
     "input", "", readUnary},
    {"leaky_relu", "input", "alpha", readLeakyRelu},
    {"elu", "input", "alpha", readElu},
    {"clip", "input min max", "", readClip},
    {"prelu", "input weight", "", readPrelu},
    {"concat", "inputs", "axis", readConcat},
    {"slice", "input", "axis start stop step", readSlice},
    {"pad", "input", "padding mode value", readPad},
    {"reshape", "input", "shape", readReshape},
    {"transpose", "input", "perm", readTranspose},
    {"pixel_shuffle", "input", "factor", readPixelShuffle},
    {"cast", "input", "", readCast},
    {"quantize", "input scale zero_point", "axis", readQuantize},
    {"dequantize", "input scale zero_point", "axis", readDequantize},
};

llvm::SmallVector<StringRef> words(std::initializer_list<StringRef> lists) {
  llvm::SmallVector<StringRef> all;
  for (StringRef list : lists)
    llvm::SplitString(list, all);
  return all;
}

const Syntax &syntaxOf(const Field &node) {
  static const auto kOps = [] {
    std::pair<std::vector<StringRef>, std::vector<const Syntax *>> table;
    for (const Syntax &syntax : kSyntax) {
      llvm::append_range(table.first, words({syntax.ops}));
      table.second.resize(table.first.size(), &syntax);
    }
    return table;
  }();
  return *kOps.second[node.require("op").choice<size_t>(kOps.first)];
}

} // namespace

std::vector<Field> operandsOf(const Field &node) {
  const Syntax &syntax = syntaxOf(node);
  node.allowOnly(words({"op", syntax.operandKeys, syntax.otherKeys, "dtype"}));
  std::vector<Field> operands;
  for (StringRef key : words({syntax.operandKeys}))
    if (std::optional<Field> value = node.find(key))
      llvm::append_range(operands, value->items());
  return operands;
}

Value buildNode(const Field &node, Names &names) { return syntaxOf(node).read(Keys(node, names)); }

} // namespace lamella::yaml
