// The operations of a graph. Meanings and defaults are those of `torch.nn.functional`.
//
// Each adds one node to the graph of its operands. Shapes are channels-first, so the spatial axes are those
// from 2 up. A negative axis counts from the end.
#pragma once

#include "lamella/Graph.h"

#include <utility>

namespace lamella {

/// One number for every axis, or a list with one for each.
template <typename T> struct PerAxisOf {
  PerAxisOf() = default;
  template <std::convertible_to<T> Number>
  PerAxisOf(const Number &number) : values(1, number), isNumber(true) {}
  PerAxisOf(std::initializer_list<T> list) : values(list) {}
  template <std::convertible_to<T> Number>
  PerAxisOf(const std::vector<Number> &list) : values(list.begin(), list.end()) {}
  template <std::convertible_to<T> Number>
  PerAxisOf(const PerAxisOf<Number> &other)
      : values(other.values.begin(), other.values.end()), isNumber(other.isNumber) {}

  /// Empty where the option is left out.
  std::vector<T> values;
  bool isNumber = false;
};
using PerAxis = PerAxisOf<int64_t>;

/// A tensor or a number.
struct Operand {
  Operand(Value tensor) : tensor(std::move(tensor)) {}
  Operand(double number) : number(number) {}

  Value tensor;
  std::optional<double> number;
};

// Convolution and products.

struct ConvOptions {
  Value bias;
  PerAxis stride = 1;
  PerAxis padding = 0;
  /// The padding at each axis's end, where it differs from `padding`.
  PerAxis paddingAfter;
  /// For a deconv alone.
  PerAxis outputPadding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;
  Algorithm algorithm = Algorithm::automatic;
};

/// The weight is `[O, I/groups, k...]`.
Value conv(const Value &input, const Value &weight, const ConvOptions &options = {}, const Node &node = {});
/// The weight is `[I, O/groups, k...]`.
Value deconv(const Value &input, const Value &weight, const ConvOptions &options = {}, const Node &node = {});
/// The weight is `[O, I]`.
Value linear(const Value &input, const Value &weight, const Value &bias = {}, const Node &node = {});
Value matmul(const Value &lhs, const Value &rhs, const Node &node = {});

// Normalisation.

/// The mean and the biased variance of each sample's groups of channels: f32, `[N, groups]`.
struct Moments {
  Value mean, variance;
};
Moments moments(const Value &input, int64_t groups, const Node &node = {});

struct GroupNormOptions {
  int64_t groups = 1;
  Value weight, bias;
  /// Both or neither. By default, the input's own `moments`.
  Value mean, variance;
  double eps = 1e-5;
  /// Whether the given statistics are the input's own, so that its gradient flows through them too.
  bool savedStatistics = false;
};
Value groupNorm(const Value &input, const GroupNormOptions &options, const Node &node = {});

struct BatchNormOptions {
  Value weight, bias;
  /// Both are required.
  Value mean, variance;
  double eps = 1e-5;
};
Value batchNorm(const Value &input, const BatchNormOptions &options, const Node &node = {});

struct LayerNormOptions {
  std::vector<int64_t> axes{-1};
  /// These broadcast against the input.
  Value weight, bias;
  double eps = 1e-5;
};
Value layerNorm(const Value &input, const LayerNormOptions &options = {}, const Node &node = {});

/// One softmax over all of `axes` together.
Value softmax(const Value &input, const PerAxis &axes, const Node &node = {});

// Resampling and pooling.

enum class ResampleMode : uint8_t { nearest, linear, cubic };
enum class Coordinates : uint8_t { halfPixel, alignCorners, asymmetric };
enum class Rounding : uint8_t { floor, ceil, halfUp, halfDown };

struct ResampleOptions {
  ResampleMode mode = ResampleMode::nearest;
  /// The spatial axes by default.
  std::vector<int64_t> axes;
  /// One of these two. A scale gives the size `floor(extent · scale)`, and has no other effect.
  PerAxisOf<Extent> size;
  PerAxisOf<double> scale;
  Coordinates coordinates = Coordinates::halfPixel;
  /// For `nearest`. By default `floor` with asymmetric coordinates, and `halfUp` otherwise.
  std::optional<Rounding> rounding;
  /// Both or neither. Output `o` then lies at `o · step + offset` in the input, whatever `coordinates` says.
  PerAxisOf<double> step, offset;
  double cubicCoefficient = -0.75;
  /// Widens the filter on an axis that shrinks.
  bool antialias = false;
  /// Gives the taps outside the input no weight, where they would otherwise read its edge.
  bool excludeOutside = false;
};
Value resample(const Value &input, const ResampleOptions &options, const Node &node = {});

struct PoolOptions {
  PerAxis kernel;
  /// The kernel by default.
  PerAxis stride;
  PerAxis padding = 0;
  /// The padding at each axis's end, where it differs from `padding`.
  PerAxis paddingAfter;
  PerAxis dilation = 1;
  bool ceilMode = false;
  /// For `avgPool` alone.
  bool countIncludePad = true;
};
Value maxPool(const Value &input, const PoolOptions &options, const Node &node = {});
Value avgPool(const Value &input, const PoolOptions &options, const Node &node = {});
Value globalAvgPool(const Value &input, const Node &node = {});

// Reductions.

struct ReduceOptions {
  /// All of them by default.
  std::vector<int64_t> axes;
  bool keepdim = false;
};
Value sum(const Value &input, const ReduceOptions &options = {}, const Node &node = {});
Value mean(const Value &input, const ReduceOptions &options = {}, const Node &node = {});
Value amax(const Value &input, const ReduceOptions &options = {}, const Node &node = {});
Value amin(const Value &input, const ReduceOptions &options = {}, const Node &node = {});
/// The position of the first largest value along one axis, as s64.
Value argmax(const Value &input, const ReduceOptions &options, const Node &node = {});

// Data movement.

Value concat(const std::vector<Value> &inputs, int64_t axis = 1, const Node &node = {});

/// Python's `start:stop:step`, where the step may be negative. An open bound counts from the end only if it
/// is negative at every size.
struct SliceOptions {
  int64_t axis = 0;
  std::optional<Extent> start, stop;
  int64_t step = 1;
};
Value slice(const Value &input, const SliceOptions &options, const Node &node = {});

/// Takes the positions `indices` along `axis`. A negative one counts from the end.
Value gather(const Value &input, int64_t axis, const std::vector<int64_t> &indices, const Node &node = {});

enum class PadMode : uint8_t { constant, reflect, replicate, circular };

struct PadOptions {
  /// A number pads the spatial axes, and a list as many of the last axes as it has items. Below 0, it crops.
  PerAxisOf<Extent> padding;
  /// The padding at each axis's end, where it differs from `padding`.
  PerAxisOf<Extent> paddingAfter;
  PadMode mode = PadMode::constant;
  double value = 0;
};
Value pad(const Value &input, const PadOptions &options, const Node &node = {});

/// One extent may be -1, and is then inferred.
Value reshape(const Value &input, const Extents &shape, const Node &node = {});
/// Repeats the input to exactly `shape`.
Value broadcast(const Value &input, const Extents &shape, const Node &node = {});
Value transpose(const Value &input, const std::vector<int64_t> &perm, const Node &node = {});
Value pixelShuffle(const Value &input, int64_t factor, const Node &node = {});

// Dtypes.

Value cast(const Value &input, DType dtype, const Node &node = {});

/// `scale` and `zeroPoint` each hold one value, or one for each position along `axis`.
struct QuantizationOptions {
  Operand scale = 1;
  std::optional<Operand> zeroPoint;
  int64_t axis = 1;
};
Value quantize(const Value &input, DType dtype, const QuantizationOptions &options, const Node &node = {});
/// Gives f32 by default.
Value dequantize(const Value &input, const QuantizationOptions &options, const Node &node = {});

// Elementwise functions, with NumPy's broadcasting.

/// Any function of the dialect by its name there, such as "gelu_tanh". At least one operand is a tensor.
/// Comparisons and logic give `boolean`, and "where" the dtype of its choices.
Value map(std::string_view function, const std::vector<Operand> &operands, const Node &node = {});

inline Value relu(const Value &x, const Node &node = {}) { return map("relu", {x}, node); }
inline Value sigmoid(const Value &x, const Node &node = {}) { return map("sigmoid", {x}, node); }
inline Value tanh(const Value &x, const Node &node = {}) { return map("tanh", {x}, node); }
inline Value silu(const Value &x, const Node &node = {}) { return map("silu", {x}, node); }
inline Value gelu(const Value &x, const Node &node = {}) { return map("gelu", {x}, node); }
inline Value geluTanh(const Value &x, const Node &node = {}) { return map("gelu_tanh", {x}, node); }
inline Value mish(const Value &x, const Node &node = {}) { return map("mish", {x}, node); }
inline Value softplus(const Value &x, const Node &node = {}) { return map("softplus", {x}, node); }
inline Value hardsigmoid(const Value &x, const Node &node = {}) { return map("hardsigmoid", {x}, node); }
inline Value hardswish(const Value &x, const Node &node = {}) { return map("hardswish", {x}, node); }
inline Value exp(const Value &x, const Node &node = {}) { return map("exp", {x}, node); }
inline Value log(const Value &x, const Node &node = {}) { return map("log", {x}, node); }
inline Value sqrt(const Value &x, const Node &node = {}) { return map("sqrt", {x}, node); }
inline Value rsqrt(const Value &x, const Node &node = {}) { return map("rsqrt", {x}, node); }
inline Value erf(const Value &x, const Node &node = {}) { return map("erf", {x}, node); }
inline Value sin(const Value &x, const Node &node = {}) { return map("sin", {x}, node); }
inline Value cos(const Value &x, const Node &node = {}) { return map("cos", {x}, node); }
inline Value abs(const Value &x, const Node &node = {}) { return map("abs", {x}, node); }
inline Value neg(const Value &x, const Node &node = {}) { return map("neg", {x}, node); }
inline Value square(const Value &x, const Node &node = {}) { return map("square", {x}, node); }
inline Value reciprocal(const Value &x, const Node &node = {}) { return map("reciprocal", {x}, node); }
inline Value round(const Value &x, const Node &node = {}) { return map("round", {x}, node); }
inline Value floor(const Value &x, const Node &node = {}) { return map("floor", {x}, node); }
inline Value ceil(const Value &x, const Node &node = {}) { return map("ceil", {x}, node); }
inline Value trunc(const Value &x, const Node &node = {}) { return map("trunc", {x}, node); }
inline Value sign(const Value &x, const Node &node = {}) { return map("sign", {x}, node); }

Value leakyRelu(const Value &x, double alpha = 0.01, const Node &node = {});
Value elu(const Value &x, double alpha = 1, const Node &node = {});
/// The weight holds one slope, or one for each channel. `map("prelu", ...)` broadcasts as NumPy does.
Value prelu(const Value &x, const Value &weight, const Node &node = {});

struct ClipOptions {
  std::optional<Operand> min, max;
};
Value clip(const Value &x, const ClipOptions &options, const Node &node = {});

inline Value add(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("add", {a, b}, node);
}
inline Value sub(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("sub", {a, b}, node);
}
inline Value mul(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("mul", {a, b}, node);
}
inline Value div(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("div", {a, b}, node);
}
inline Value pow(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("pow", {a, b}, node);
}
inline Value min(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("min", {a, b}, node);
}
inline Value max(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("max", {a, b}, node);
}
inline Value equal(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("equal", {a, b}, node);
}
inline Value less(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("less", {a, b}, node);
}
inline Value lessEqual(const Operand &a, const Operand &b, const Node &node = {}) {
  return map("less_equal", {a, b}, node);
}
inline Value greater(const Operand &a, const Operand &b, const Node &node = {}) { return less(b, a, node); }
inline Value greaterEqual(const Operand &a, const Operand &b, const Node &node = {}) {
  return lessEqual(b, a, node);
}
inline Value logicalNot(const Value &x, const Node &node = {}) { return map("not", {x}, node); }
inline Value logicalAnd(const Value &a, const Value &b, const Node &node = {}) {
  return map("and", {a, b}, node);
}
inline Value logicalOr(const Value &a, const Value &b, const Node &node = {}) {
  return map("or", {a, b}, node);
}
inline Value logicalXor(const Value &a, const Value &b, const Node &node = {}) {
  return map("xor", {a, b}, node);
}
inline Value where(const Value &condition, const Operand &a, const Operand &b, const Node &node = {}) {
  return map("where", {condition, a, b}, node);
}

// An operator cannot know its caller's position.
inline Value operator+(const Operand &a, const Operand &b) { return add(a, b, {.caller = {}}); }
inline Value operator-(const Operand &a, const Operand &b) { return sub(a, b, {.caller = {}}); }
inline Value operator*(const Operand &a, const Operand &b) { return mul(a, b, {.caller = {}}); }
inline Value operator/(const Operand &a, const Operand &b) { return div(a, b, {.caller = {}}); }
inline Value operator-(const Value &x) { return neg(x, {.caller = {}}); }

} // namespace lamella
