// `lamella.ops`: the builder's operations, with the names and the keys of the YAML format.
#include "lamella/Gradients.h"
#include "python/native/Sizes.h"
#include "python/native/Words.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace lamella::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

using Word = std::string_view;
using Ints = std::vector<int64_t>;
using Maybe = std::optional<Value>;
using Number = std::variant<Value, double>;
template <typename T> using OneOrMany = std::variant<T, std::vector<T>>;
using Axes = OneOrMany<int64_t>;
/// An item is one amount for both ends of an axis, or one for each.
template <typename T> using PaddingOf = std::variant<T, std::vector<std::variant<T, std::pair<T, T>>>>;
using Padding = PaddingOf<int64_t>;

Value orAbsent(const Maybe &value) { return value.value_or(Value()); }

Operand operand(const Number &number) {
  return std::visit([](const auto &held) { return Operand(held); }, number);
}
std::optional<Operand> operand(const std::optional<Number> &number) {
  return number ? std::optional(operand(*number)) : std::nullopt;
}

template <typename T> PerAxisOf<T> perAxis(const OneOrMany<T> &given) {
  return std::visit([](const auto &held) { return PerAxisOf<T>(held); }, given);
}
template <typename T> PerAxisOf<T> perAxis(const std::optional<OneOrMany<T>> &given) {
  return given ? perAxis(*given) : PerAxisOf<T>();
}

PerAxisOf<Extent> perAxis(const OneOrMany<Size> &given) {
  const auto *one = std::get_if<Size>(&given);
  return one ? PerAxisOf<Extent>(extentOf(*one)) : PerAxisOf<Extent>(extentsOf(std::get<1>(given)));
}

int64_t amountOf(int64_t amount) { return amount; }
Extent amountOf(const Size &amount) { return extentOf(amount); }

template <typename Options, typename T> Options padded(Options options, const PaddingOf<T> &padding) {
  if (const auto *amount = std::get_if<T>(&padding)) {
    options.padding = amountOf(*amount);
    return options;
  }
  options.padding = {};
  for (const auto &item : std::get<1>(padding)) {
    const auto *both = std::get_if<T>(&item);
    options.padding.values.push_back(amountOf(both ? *both : std::get<1>(item).first));
    options.paddingAfter.values.push_back(amountOf(both ? *both : std::get<1>(item).second));
  }
  return options;
}

/// Python's traceback says where a mistake is, so the message gives no place in this file.
Node nodeNamed(std::string name = {}, std::optional<Word> dtype = {}) {
  return {std::move(name), dtype ? std::optional(dtypeNamed(*dtype)) : std::nullopt, {}};
}

template <typename Build, typename Result, typename... Arguments, typename... Keys>
void defineWith(nb::module_ &module, const char *op, Build build,
                Result (Build::*)(const Node &, Arguments...) const, const Keys &...keys) {
  module.def(
      op,
      [build](Arguments... arguments, std::string name, std::optional<Word> dtype) {
        return build(nodeNamed(std::move(name), dtype), arguments...);
      },
      keys..., nb::kw_only(), "name"_a = "", "dtype"_a = nb::none());
}

/// Defines `op` with the arguments that `build` takes after its node, and then `name` and `dtype`.
template <typename Build, typename... Keys>
void define(nb::module_ &module, const char *op, Build build, const Keys &...keys) {
  defineWith(module, op, build, &Build::operator(), keys...);
}

Extent divisor(const Extent &extent) {
  if (extent.highest() < 1)
    throw Error("error: expected a divisor of at least 1, found " + extent.str());
  return extent;
}

void defineExtent(nb::module_ &module) {
  nb::class_<Extent> extent(module, "Extent", "A formula of open dimensions.");
  extent.def_prop_ro("typical", &Extent::typical, "Its value where each dimension has its typical size.")
      .def("__repr__", [](const Extent &x) { return x.str(); })
      .def("__neg__", [](const Extent &x) { return -x; });
  auto defineOperator = [&](const std::string &method, Extent (*apply)(const Extent &, const Extent &)) {
    extent.def(("__" + method).c_str(),
               [apply](const Extent &a, const Size &b) { return sizeOf(apply(a, extentOf(b))); },
               nb::is_operator());
    extent.def(("__r" + method).c_str(), [apply](const Extent &b, int64_t a) { return sizeOf(apply(a, b)); },
               nb::is_operator());
  };
  defineOperator("add__", [](const Extent &a, const Extent &b) { return a + b; });
  defineOperator("sub__", [](const Extent &a, const Extent &b) { return a - b; });
  defineOperator("mul__", [](const Extent &a, const Extent &b) { return a * b; });
  defineOperator("floordiv__", [](const Extent &a, const Extent &b) { return floorDiv(a, divisor(b)); });
  defineOperator("mod__", [](const Extent &a, const Extent &b) { return a % divisor(b); });
}

void defineValue(nb::module_ &module) {
  nb::class_<Value> value(module, "Value", "A tensor in a graph.");
  value.def_prop_ro("shape", &Value::shape, "Logical and channels-first, at the typical sizes.")
      .def_prop_ro(
          "extents",
          [](const Value &x) {
            SizeList sizes;
            for (const Extent &extent : x.extents())
              sizes.push_back(sizeOf(extent));
            return sizes;
          },
          "The shape at every size.")
      .def_prop_ro("dtype", [](const Value &x) { return dtypeName(x.dtype()); })
      .def("__neg__", [](const Value &x) { return -x; })
      .def(
          "__matmul__", [](const Value &a, const Value &b) { return matmul(a, b, nodeNamed()); },
          nb::is_operator());
  for (const auto &[method, function] : std::initializer_list<std::pair<std::string, const char *>>{
           {"add__", "add"}, {"sub__", "sub"}, {"mul__", "mul"}, {"truediv__", "div"}, {"pow__", "pow"}}) {
    const char *name = function;
    value.def(("__" + method).c_str(),
              [name](const Value &a, const Number &b) { return map(name, {a, operand(b)}, nodeNamed()); },
              nb::is_operator());
    value.def(("__r" + method).c_str(),
              [name](const Value &b, double a) { return map(name, {a, b}, nodeNamed()); }, nb::is_operator());
  }
}

void defineProducts(nb::module_ &module) {
  auto options = [](const Maybe &bias, const Axes &stride, const Padding &padding, const Axes &outputPadding,
                    const Axes &dilation, int64_t groups, Word algorithm) {
    return padded(ConvOptions{.bias = orAbsent(bias),
                              .stride = perAxis(stride),
                              .outputPadding = perAxis(outputPadding),
                              .dilation = perAxis(dilation),
                              .groups = groups,
                              .algorithm = algorithmNamed(algorithm)},
                  padding);
  };
  define(
      module, "conv",
      [=](const Node &node, const Value &x, const Value &weight, const Maybe &bias, const Axes &stride,
          const Padding &padding, const Axes &dilation, int64_t groups, Word algorithm) {
        return conv(x, weight, options(bias, stride, padding, 0, dilation, groups, algorithm), node);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "algorithm"_a = "auto");
  define(
      module, "deconv",
      [=](const Node &node, const Value &x, const Value &weight, const Maybe &bias, const Axes &stride,
          const Padding &padding, const Axes &outputPadding, int64_t groups, const Axes &dilation,
          Word algorithm) {
        return deconv(x, weight, options(bias, stride, padding, outputPadding, dilation, groups, algorithm),
                      node);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "groups"_a = 1, "dilation"_a = 1, "algorithm"_a = "auto");
  define(
      module, "linear",
      [](const Node &node, const Value &x, const Value &weight, const Maybe &bias) {
        return linear(x, weight, orAbsent(bias), node);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none());
  define(
      module, "matmul", [](const Node &node, const Value &a, const Value &b) { return matmul(a, b, node); },
      "a"_a, "b"_a);
}

void defineNorms(nb::module_ &module) {
  define(
      module, "group_norm",
      [](const Node &node, const Value &x, int64_t groups, const Maybe &weight, const Maybe &bias, double eps,
         const Maybe &mean, const Maybe &variance) {
        return groupNorm(
            x, {groups, orAbsent(weight), orAbsent(bias), orAbsent(mean), orAbsent(variance), eps}, node);
      },
      "input"_a, "groups"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5,
      "mean"_a = nb::none(), "variance"_a = nb::none());
  define(
      module, "moments",
      [](const Node &node, const Value &x, int64_t groups) {
        const Moments both = moments(x, groups, node);
        return std::pair(both.mean, both.variance);
      },
      "input"_a, "groups"_a);
  define(
      module, "batch_norm",
      [](const Node &node, const Value &x, const Value &mean, const Value &variance, const Maybe &weight,
         const Maybe &bias,
         double eps) { return batchNorm(x, {orAbsent(weight), orAbsent(bias), mean, variance, eps}, node); },
      "input"_a, "mean"_a, "variance"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5);
  define(
      module, "layer_norm",
      [](const Node &node, const Value &x, const Axes &axes, const Maybe &weight, const Maybe &bias,
         double eps) {
        return layerNorm(x, {perAxis(axes).values, orAbsent(weight), orAbsent(bias), eps}, node);
      },
      "input"_a, "axes"_a = -1, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5);
  define(
      module, "softmax",
      [](const Node &node, const Value &x, const Axes &axis) { return softmax(x, perAxis(axis), node); },
      "input"_a, "axis"_a);
}

void defineFilters(nb::module_ &module) {
  define(
      module, "resample",
      [](const Node &node, const Value &x, Word mode, const std::optional<OneOrMany<Size>> &size,
         const std::optional<OneOrMany<double>> &scale, const std::optional<Axes> &axes, Word coordinates,
         std::optional<Word> rounding, double cubicCoefficient, bool antialias, bool excludeOutside) {
        ResampleOptions options{.mode = chosen<ResampleMode>("mode", mode, {"nearest", "linear", "cubic"}),
                                .axes = perAxis(axes).values,
                                .size = size ? perAxis(*size) : PerAxisOf<Extent>(),
                                .scale = perAxis(scale),
                                .coordinates =
                                    chosen<Coordinates>("coordinates", coordinates,
                                                        {"half_pixel", "align_corners", "asymmetric"}),
                                .cubicCoefficient = cubicCoefficient,
                                .antialias = antialias,
                                .excludeOutside = excludeOutside};
        if (rounding)
          options.rounding =
              chosen<Rounding>("rounding", *rounding, {"floor", "ceil", "half_up", "half_down"});
        return resample(x, options, node);
      },
      "input"_a, "mode"_a, "size"_a = nb::none(), "scale"_a = nb::none(), "axes"_a = nb::none(),
      "coordinates"_a = "half_pixel", "rounding"_a = nb::none(), "cubic_coefficient"_a = -0.75,
      "antialias"_a = false, "exclude_outside"_a = false);

  auto options = [](const Axes &kernel, const std::optional<Axes> &stride, const Padding &padding,
                    const Axes &dilation, bool ceilMode, bool countIncludePad) {
    return padded(PoolOptions{.kernel = perAxis(kernel),
                              .stride = perAxis(stride),
                              .dilation = perAxis(dilation),
                              .ceilMode = ceilMode,
                              .countIncludePad = countIncludePad},
                  padding);
  };
  define(
      module, "max_pool",
      [=](const Node &node, const Value &x, const Axes &kernel, const std::optional<Axes> &stride,
          const Padding &padding, const Axes &dilation, bool ceilMode) {
        return maxPool(x, options(kernel, stride, padding, dilation, ceilMode, true), node);
      },
      "input"_a, "kernel"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false);
  define(
      module, "avg_pool",
      [=](const Node &node, const Value &x, const Axes &kernel, const std::optional<Axes> &stride,
          const Padding &padding, bool ceilMode, bool countIncludePad, const Axes &dilation) {
        return avgPool(x, options(kernel, stride, padding, dilation, ceilMode, countIncludePad), node);
      },
      "input"_a, "kernel"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "dilation"_a = 1);
  define(
      module, "global_avg_pool", [](const Node &node, const Value &x) { return globalAvgPool(x, node); },
      "input"_a);

  using Reduction = Value (*)(const Value &, const ReduceOptions &, const Node &);
  for (const auto &entry : std::initializer_list<std::pair<const char *, Reduction>>{
           {"sum", sum}, {"mean", mean}, {"amax", amax}, {"amin", amin}, {"argmax", argmax}})
    define(
        module, entry.first,
        [reduce = entry.second](const Node &node, const Value &x, const std::optional<Axes> &axes,
                                bool keepdim) { return reduce(x, {perAxis(axes).values, keepdim}, node); },
        "input"_a, "axes"_a = nb::none(), "keepdim"_a = false);
}

void defineMovement(nb::module_ &module) {
  define(
      module, "concat",
      [](const Node &node, const std::vector<Value> &inputs, int64_t axis) {
        return concat(inputs, axis, node);
      },
      "inputs"_a, "axis"_a = 1);
  define(
      module, "slice",
      [](const Node &node, const Value &x, int64_t axis, const std::optional<Size> &start,
         const std::optional<Size> &stop, int64_t step) {
        auto bound = [](const auto &size) { return size ? std::optional(extentOf(*size)) : std::nullopt; };
        return slice(x, {axis, bound(start), bound(stop), step}, node);
      },
      "input"_a, "axis"_a, "start"_a = nb::none(), "stop"_a = nb::none(), "step"_a = 1);
  define(
      module, "gather",
      [](const Node &node, const Value &x, int64_t axis, const Ints &indices) {
        return gather(x, axis, indices, node);
      },
      "input"_a, "axis"_a, "indices"_a);
  define(
      module, "pad",
      [](const Node &node, const Value &x, const PaddingOf<Size> &padding, Word mode, double value) {
        const auto kind = chosen<PadMode>("mode", mode, {"constant", "reflect", "replicate", "circular"});
        return pad(x, padded(PadOptions{.mode = kind, .value = value}, padding), node);
      },
      "input"_a, "padding"_a, "mode"_a = "constant", "value"_a = 0.0);
  define(
      module, "reshape",
      [](const Node &node, const Value &x, const SizeList &shape) {
        return reshape(x, extentsOf(shape), node);
      },
      "input"_a, "shape"_a);
  define(
      module, "broadcast",
      [](const Node &node, const Value &x, const SizeList &shape) {
        return broadcast(x, extentsOf(shape), node);
      },
      "input"_a, "shape"_a);
  define(
      module, "transpose",
      [](const Node &node, const Value &x, const Ints &perm) { return transpose(x, perm, node); }, "input"_a,
      "perm"_a);
  define(
      module, "pixel_shuffle",
      [](const Node &node, const Value &x, int64_t factor) { return pixelShuffle(x, factor, node); },
      "input"_a, "factor"_a);
}

void defineConversions(nb::module_ &module) {
  module.def(
      "cast",
      [](const Value &x, Word dtype, std::string name) {
        return cast(x, dtypeNamed(dtype), nodeNamed(std::move(name)));
      },
      "input"_a, "dtype"_a, nb::kw_only(), "name"_a = "");
  module.def(
      "quantize",
      [](const Value &x, Word dtype, const Number &scale, const std::optional<Number> &zeroPoint,
         int64_t axis, std::string name) {
        return quantize(x, dtypeNamed(dtype), {operand(scale), operand(zeroPoint), axis},
                        nodeNamed(std::move(name)));
      },
      "input"_a, "dtype"_a, "scale"_a, "zero_point"_a = nb::none(), "axis"_a = 1, nb::kw_only(),
      "name"_a = "");
  define(
      module, "dequantize",
      [](const Node &node, const Value &x, const Number &scale, const std::optional<Number> &zeroPoint,
         int64_t axis) { return dequantize(x, {operand(scale), operand(zeroPoint), axis}, node); },
      "input"_a, "scale"_a, "zero_point"_a = nb::none(), "axis"_a = 1);
}

void defineFunctions(nb::module_ &module) {
  for (const char *function :
       {"relu",     "sigmoid",     "tanh",      "silu",  "gelu", "gelu_tanh", "mish",
        "softplus", "hardsigmoid", "hardswish", "exp",   "log",  "sqrt",      "rsqrt",
        "erf",      "sin",         "cos",       "abs",   "neg",  "square",    "reciprocal",
        "round",    "floor",       "ceil",      "trunc", "sign", "identity"})
    define(
        module, function, [function](const Node &node, const Value &x) { return map(function, {x}, node); },
        "input"_a);
  for (const char *function :
       {"add", "sub", "mul", "div", "pow", "min", "max", "equal", "less", "less_equal"})
    define(
        module, function,
        [function](const Node &node, const Number &a, const Number &b) {
          return map(function, {operand(a), operand(b)}, node);
        },
        "a"_a, "b"_a);
  define(
      module, "where",
      [](const Node &node, const Value &condition, const Number &a, const Number &b) {
        return where(condition, operand(a), operand(b), node);
      },
      "condition"_a, "a"_a, "b"_a);
  define(
      module, "leaky_relu",
      [](const Node &node, const Value &x, double alpha) { return leakyRelu(x, alpha, node); }, "input"_a,
      "alpha"_a = 0.01);
  define(
      module, "elu", [](const Node &node, const Value &x, double alpha) { return elu(x, alpha, node); },
      "input"_a, "alpha"_a = 1.0);
  define(
      module, "prelu",
      [](const Node &node, const Value &x, const Value &weight) { return prelu(x, weight, node); }, "input"_a,
      "weight"_a);
  define(
      module, "clip",
      [](const Node &node, const Value &x, const std::optional<Number> &low,
         const std::optional<Number> &high) { return clip(x, {operand(low), operand(high)}, node); },
      "input"_a, "min"_a = nb::none(), "max"_a = nb::none());
}

void defineGradients(nb::module_ &module) {
  using Values = std::vector<Value>;
  module.def(
      "gradients",
      [](const Value &loss, const Values &inputs) { return gradients(loss, inputs, nodeNamed()); }, "loss"_a,
      "inputs"_a, "The gradients of a loss that is a single float.");
  module.def(
      "gradients",
      [](const Values &outputs, const Values &given, const Values &inputs) {
        return gradients(outputs, given, inputs, nodeNamed());
      },
      "outputs"_a, "output_gradients"_a, "inputs"_a,
      "The gradient of each of `inputs`, given that of each of `outputs`.");
}

} // namespace
} // namespace lamella::python

NB_MODULE(ops, module) {
  using namespace lamella::python;
  module.doc() = "The operations of a graph, with the names and the keys of the YAML format.";
  for (auto define : {defineExtent, defineValue, defineProducts, defineNorms, defineFilters, defineMovement,
                      defineConversions, defineFunctions, defineGradients})
    define(module);
}
