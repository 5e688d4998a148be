#include "tests/support/Terms.h"

#include <cmath>

namespace lamella::test {
namespace {

Index column(const Windows &windows, int64_t Window::*field) {
  Index values;
  for (const Window &window : windows)
    values.push_back(window.*field);
  return values;
}

Term convolve(Trial &trial, const Term &x, const Layer &layer, bool transposed) {
  const Windows &windows = layer.windows;
  Index shape = column(windows, &Window::kernel);
  int64_t inputs = x.shape()[1], fanIn = inputs / layer.groups * reference::product(shape);
  shape.insert(shape.begin(),
               {transposed ? inputs : layer.channels, (transposed ? layer.channels : inputs) / layer.groups});
  auto keep = [&](const Array &values, DType dtype = DType::f32) {
    return layer.weightsAreInputs ? trial.input(values, Layout::plain, dtype) : trial.constant(values, dtype);
  };
  const DType dtype = trial.weightDtype;
  Term weight =
      dtype == DType::s8 || dtype == DType::u8
          ? dequantized(trial, keep(randomBytes(trial, shape, dtype, trial.largestWeight), dtype),
                        transposed ? 1 : 0, dtype == DType::u8 ? ZeroPoint::perChannel : ZeroPoint::none)
          : keep(trial.data(shape, 1 / std::sqrt(std::max<int64_t>(fanIn, 1))), dtype);
  Term bias = layer.hasBias ? keep(trial.data({layer.channels}, 0.2)) : Term{{}, 0.0};
  ConvOptions options{.bias = bias.value,
                      .stride = column(windows, &Window::stride),
                      .padding = column(windows, &Window::before),
                      .paddingAfter = column(windows, &Window::after),
                      .dilation = column(windows, &Window::dilation),
                      .groups = layer.groups};
  if (!transposed)
    return {lamella::conv(x.value, weight.value, options, {.dtype = trial.convDtype}),
            reference::conv(x.expected, weight.expected, bias.expected, windows, layer.groups)};
  options.outputPadding = column(windows, &Window::outputPadding);
  return {lamella::deconv(x.value, weight.value, options, {.dtype = trial.convDtype}),
          reference::deconv(x.expected, weight.expected, bias.expected, windows, layer.groups)};
}

/// Shapes a vector to broadcast along the channels of `x`.
Array perChannel(const Term &vector, const Term &x) {
  Index shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return reference::reshape(vector.expected, shape);
}

/// `[N, groups, values]`
Array grouped(const Term &x, int64_t groups) {
  return reference::reshape(
      x.expected,
      {x.shape()[0], groups, reference::product({x.shape().begin() + 1, x.shape().end()}) / groups});
}

} // namespace

Term conv(Trial &trial, const Term &x, const Layer &layer) { return convolve(trial, x, layer, false); }

Term deconv(Trial &trial, const Term &x, const Layer &layer) { return convolve(trial, x, layer, true); }

Array randomBytes(Trial &trial, const Index &shape, DType dtype, int64_t largest) {
  return Array::generate(shape, [&](const Index &) {
    return double(dtype == DType::u8 ? trial.between(0, 255)
                                     : trial.between(-largest, std::min<int64_t>(largest, 127)));
  });
}

Term dequantized(Trial &trial, const Term &bytes, int64_t axis, ZeroPoint kind) {
  if (kind == ZeroPoint::none)
    return {dequantize(bytes.value, {1.0}), bytes.expected};
  const DType dtype = bytes.value.dtype();
  const Array values = randomBytes(trial, {kind == ZeroPoint::perChannel ? bytes.shape()[axis] : 1}, dtype);
  const Term zero = kind == ZeroPoint::atRunTime ? trial.input(values, Layout::plain, dtype)
                                                 : trial.constant(values, dtype);
  Index shape(bytes.rank() - axis, 1);
  shape[0] = values.shape[0];
  return {dequantize(bytes.value, {1.0, zero.value, axis}),
          reference::map("sub", {bytes.expected, reference::reshape(zero.expected, shape)})};
}

Term cast(const Term &x, DType dtype) { return {lamella::cast(x.value, dtype), rounded(x.expected, dtype)}; }

Windows centred(const Term &x, int64_t kernel, int64_t stride) {
  return Windows(x.rank() - 2,
                 {.kernel = kernel, .stride = stride, .before = kernel / 2, .after = kernel / 2});
}

Term linear(Trial &trial, const Term &x, int64_t features) {
  Term weight = trial.constant(trial.data({features, x.shape().back()}, 1 / std::sqrt(x.shape().back())));
  Term bias = trial.constant(trial.data({features}));
  Array product = reference::matmul(x.expected, reference::transpose(weight.expected, {1, 0}));
  return {lamella::linear(x.value, weight.value, bias.value),
          reference::map("add", {product, bias.expected})};
}

Term batchNorm(Trial &trial, const Term &x) {
  auto vector = [&](double centre) { return trial.constant(trial.data({x.shape()[1]}, 0.2, centre)); };
  Term weight = vector(1), bias = vector(0), mean = vector(0), variance = vector(2);
  Array y = reference::standardise(x.expected, perChannel(mean, x), perChannel(variance, x), 1e-5);
  return {lamella::batchNorm(x.value, {weight.value, bias.value, mean.value, variance.value}),
          reference::map("fma", {y, perChannel(weight, x), perChannel(bias, x)})};
}

Term layerNorm(Trial &trial, const Term &x) {
  Term weight = trial.constant(trial.data({x.shape().back()}, 0.2, 1));
  Term bias = trial.constant(trial.data({x.shape().back()}, 0.2));
  Index last{x.rank() - 1};
  Array y = reference::standardise(x.expected, reference::reduce(x.expected, "mean", last),
                                   reference::variance(x.expected, last), 1e-5);
  return {lamella::layerNorm(x.value, {.weight = weight.value, .bias = bias.value}),
          reference::map("fma", {y, weight.expected, bias.expected})};
}

Statistics moments(const Term &x, int64_t groups) {
  Moments found = lamella::moments(x.value, groups);
  Array values = grouped(x, groups);
  Index shape{x.shape()[0], groups};
  return {{found.mean, reference::reshape(reference::reduce(values, "mean", {2}), shape)},
          {found.variance, reference::reshape(reference::variance(values, {2}), shape)}};
}

Term groupNorm(const Term &x, const Statistics &statistics, const Term &weight, const Term &bias,
               double eps) {
  int64_t groups = statistics.mean.shape()[1];
  auto perGroup = [&](const Term &term) {
    return reference::reshape(term.expected, {x.shape()[0], groups, 1});
  };
  Array y = reference::reshape(reference::standardise(grouped(x, groups), perGroup(statistics.mean),
                                                      perGroup(statistics.variance), eps),
                               x.shape());
  if (weight.value)
    y = reference::map("mul", {y, perChannel(weight, x)});
  if (bias.value)
    y = reference::map("add", {y, perChannel(bias, x)});
  return {lamella::groupNorm(x.value, {groups, weight.value, bias.value, statistics.mean.value,
                                       statistics.variance.value, eps}),
          y};
}

Term map(const std::string &function, const std::vector<Term> &operands) {
  std::vector<Operand> values;
  std::vector<Array> arrays;
  for (const Term &operand : operands) {
    values.emplace_back(operand.value);
    arrays.push_back(operand.expected);
  }
  return {lamella::map(function, values), reference::map(function, arrays)};
}

Term matmul(const Term &a, const Term &b) {
  return {lamella::matmul(a.value, b.value), reference::matmul(a.expected, b.expected)};
}

Term pool(const Term &x, const std::string &kind, const Windows &windows, bool ceilMode) {
  PoolOptions options{column(windows, &Window::kernel),
                      column(windows, &Window::stride),
                      column(windows, &Window::before),
                      column(windows, &Window::after),
                      column(windows, &Window::dilation),
                      ceilMode,
                      kind != "mean"};
  return {kind == "max" ? maxPool(x.value, options) : avgPool(x.value, options),
          reference::pool(x.expected, kind, windows, ceilMode)};
}

Term resample(const Term &x, const std::string &mode, const std::string &coordinates, const Index &size) {
  static const std::map<std::string, Coordinates> kCoordinates{{"half_pixel", Coordinates::halfPixel},
                                                               {"align_corners", Coordinates::alignCorners},
                                                               {"asymmetric", Coordinates::asymmetric}};
  ResampleOptions options{.mode = mode == "nearest" ? ResampleMode::nearest : ResampleMode::linear,
                          .size = size,
                          .coordinates = kCoordinates.at(coordinates)};
  return {lamella::resample(x.value, options), reference::resample(x.expected, mode, coordinates, size)};
}

Term resampleLike(const Term &x, const std::string &mode, const Term &other) {
  const Extents extents = other.value.extents();
  const ResampleOptions options{.mode = mode == "nearest" ? ResampleMode::nearest : ResampleMode::linear,
                                .size = std::vector(extents.begin() + 2, extents.end())};
  return {
      lamella::resample(x.value, options),
      reference::resample(x.expected, mode, "half_pixel", {other.shape().begin() + 2, other.shape().end()})};
}

Term upsample(const Term &x, const std::string &mode, int64_t factor) {
  Index size(x.shape().begin() + 2, x.shape().end());
  for (int64_t &extent : size)
    extent *= factor;
  const ResampleOptions options{.mode = mode == "nearest" ? ResampleMode::nearest : ResampleMode::linear,
                                .scale = double(factor)};
  return {lamella::resample(x.value, options), reference::resample(x.expected, mode, "half_pixel", size)};
}

Term reduce(const Term &x, const std::string &kind, const Index &axes) {
  static const std::map<std::string, decltype(&sum)> kReductions{
      {"sum", sum}, {"mean", mean}, {"max", amax}, {"min", amin}};
  return {kReductions.at(kind)(x.value, {axes, true}, {}), reference::reduce(x.expected, kind, axes)};
}

Term softmax(const Term &x, const Index &axes) {
  return {lamella::softmax(x.value, axes), reference::softmax(x.expected, axes)};
}

Term flatten(const Term &x, int64_t first) {
  const Extents extents = x.value.extents();
  Index shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(reference::product({x.shape().begin() + first, x.shape().end()}));
  return {lamella::reshape(x.value, extents.first(first).followedBy({extents.withoutFirst(first).product()})),
          reference::reshape(x.expected, shape)};
}

Term reshape(const Term &x, const Index &shape) {
  return {lamella::reshape(x.value, shape), reference::reshape(x.expected, shape)};
}

Term transpose(const Term &x, const Index &perm) {
  return {lamella::transpose(x.value, perm), reference::transpose(x.expected, perm)};
}

Term gather(const Term &x, int64_t axis, const Index &indices) {
  return {lamella::gather(x.value, axis, indices), reference::gather(x.expected, axis, indices)};
}

Term slice(const Term &x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  // At other sizes than the typical one, the bounds may pass the end, which holds them back.
  const int64_t stop = start + size * step, last = x.shape()[axis] - 1;
  Index indices;
  for (int64_t i = step > 0 ? start : std::min(start, last); i >= 0 && i <= last && (stop - i) * step > 0;
       i += step)
    indices.push_back(i);
  return {lamella::slice(x.value, {axis, start, stop < 0 ? std::nullopt : std::optional(stop), step}),
          reference::gather(x.expected, axis, indices)};
}

Term concat(const Term &a, const Term &b, int64_t axis) {
  return {lamella::concat({a.value, b.value}, axis), reference::concat(a.expected, b.expected, axis)};
}

Term pad(const Term &x, const std::string &mode, const Index &before, const Index &after, double value) {
  static const std::map<std::string, PadMode> kModes{{"constant", PadMode::constant},
                                                     {"reflect", PadMode::reflect},
                                                     {"replicate", PadMode::replicate},
                                                     {"circular", PadMode::circular}};
  return {lamella::pad(x.value, {before, after, kModes.at(mode), value}),
          reference::pad(x.expected, mode, before, after, value)};
}

Term pixelShuffle(const Term &x, int64_t factor) {
  return {lamella::pixelShuffle(x.value, factor), reference::pixelShuffle(x.expected, factor)};
}

} // namespace lamella::test
