// Resize, and Upsample before it.
#include "dialect/Extents.h"
#include "frontend/onnx/OpImporters.h"

#include <cmath>

namespace lamella::onnx {
namespace {

enum class Transform : uint8_t { halfPixel, symmetric, pytorch, alignCorners, asymmetric, tensorflow, crop };

struct Axis {
  int64_t index;
  Extent in, out;
  /// Outputs per input, which is not `out / in` where the size was rounded.
  double scale;
  /// Whether it is, at every size. The scale of an open axis that was given a size is then NaN.
  bool isExact = true;
  /// Output `o` lies at `o·step + offset` in the input.
  double step = 1, offset = 0;

  double inputs() const { return static_cast<double>(in.fixed()); }
  double outputs() const { return static_cast<double>(out.fixed()); }
  double ratio() const { return outputs() / inputs(); }
};

ResampleMode modeOf(const Call &call) {
  return call.choice<ResampleMode>(
      "mode",
      {{"nearest", ResampleMode::nearest}, {"linear", ResampleMode::linear}, {"cubic", ResampleMode::cubic}});
}

int64_t checkedSize(double size, int64_t axis) {
  if (!(size >= 0 && size < 0x1p53))
    fail("expected a size from 0 to 2^53 on axis {0}, found {1}", axis, size);
  return static_cast<int64_t>(size);
}

/// An open axis takes the scale as the fraction that its author meant.
std::optional<Axis> byFraction(int64_t index, const Extent &in, double scale) {
  const std::optional<ir::Fraction> meant = ir::fractionNear(scale, 0x1p-24);
  if (!meant)
    return std::nullopt;
  const Extent scaled = in * meant->numerator;
  return Axis{index, in, floorDiv(scaled, meant->denominator),
              static_cast<double>(meant->numerator) / static_cast<double>(meant->denominator),
              scaled % meant->denominator == 0};
}

std::vector<Axis> byScales(const Extents &shape, const Shape &indices, ArrayRef<double> scales) {
  expectLength("scales", scales.size(), indices.size());
  std::vector<Axis> axes;
  for (auto [index, scale] : llvm::zip(indices, scales)) {
    if (!(scale > 0))
      fail("expected a positive scale on axis {0}, found {1}", index, scale);
    if (std::optional<Axis> open =
            shape[index].isFixed() ? std::nullopt : byFraction(index, shape[index], scale)) {
      axes.push_back(*open);
      continue;
    }
    // A scale is the f32 nearest to what its author meant, so 10 · 0.7f stands for 7, and not for 6.9999999.
    auto in = static_cast<double>(shape[index].fixed());
    double nearest = std::round(in * scale);
    bool isWhole = in > 0 && static_cast<float>(nearest / in) == static_cast<float>(scale);
    axes.push_back({index, shape[index], checkedSize(isWhole ? nearest : in * scale, index),
                    isWhole ? nearest / in : scale});
    axes.back().isExact = axes.back().scale == axes.back().ratio();
  }
  return axes;
}

std::vector<Axis> bySizes(const Call &call, const Extents &shape, const Shape &indices) {
  const Extents sizes = call.extents(3);
  expectLength("sizes", sizes.size(), indices.size());
  std::vector<Axis> axes;
  for (auto [index, size] : llvm::zip(indices, sizes)) {
    axes.push_back(
        {index, shape[index], size.isFixed() ? checkedSize(static_cast<double>(size.fixed()), index) : size});
    axes.back().scale = size == shape[index]                    ? 1
                        : Extents{size, shape[index]}.isFixed() ? axes.back().ratio()
                                                                : NAN;
  }
  enum class Fit : uint8_t { stretch, inside, around };
  auto fit = call.choice<Fit>(
      "keep_aspect_ratio_policy",
      {{"stretch", Fit::stretch}, {"not_larger", Fit::inside}, {"not_smaller", Fit::around}});
  if (fit == Fit::stretch || axes.empty())
    return axes;
  // Which axis sets the scale depends on the sizes, so none of them can stay open.
  for (Axis &axis : axes)
    axis.scale = axis.ratio();
  auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
  for (Axis &axis : axes) {
    axis.scale = fit == Fit::inside ? least.scale : most.scale;
    axis.out = checkedSize(std::round(axis.scale * axis.inputs()), axis.index);
    axis.isExact = axis.scale == axis.ratio();
  }
  return axes;
}

/// Sets `step` and `offset`. The region from `low` to `high` is the whole axis unless it is cropped.
void place(Axis &axis, Transform transform, double low = 0, double high = 1) {
  axis.step = 1 / axis.scale;
  double centred = (axis.step - 1) / 2; // (o + ½)·step − ½, at o = 0
  switch (transform) {
  case Transform::halfPixel:
    axis.offset = centred;
    break;
  case Transform::symmetric: // What rounding the size has cut off is shared between the two ends.
    axis.offset = axis.isExact ? centred : centred + (axis.inputs() - axis.outputs() * axis.step) / 2;
    break;
  case Transform::pytorch:
    axis.offset = axis.out.highest() > 1 ? centred : 0;
    break;
  case Transform::asymmetric:
    break;
  case Transform::tensorflow:
    axis.offset = axis.step / 2;
    break;
  case Transform::alignCorners:
    if (!Extents{axis.in, axis.out}.isFixed())
      break;
    [[fallthrough]];
  case Transform::crop:
    if (axis.outputs() > 1)
      axis.step = (high - low) * (axis.inputs() - 1) / (axis.outputs() - 1);
    axis.offset =
        (axis.out == 1 && transform == Transform::crop ? (low + high) / 2 : low) * (axis.inputs() - 1);
    break;
  }
}

/// The builder's name for the placement, where it follows from the sizes alone. That form is exact at ties,
/// and lets an upsample fold into a conv.
std::optional<Coordinates> namedCoordinates(ArrayRef<Axis> axes, Transform transform) {
  if (transform == Transform::alignCorners)
    return Coordinates::alignCorners;
  auto isExact = [&](const Axis &axis) {
    return axis.isExact && (transform != Transform::pytorch || axis.out.highest() > 1);
  };
  if (transform == Transform::tensorflow || transform == Transform::crop || !llvm::all_of(axes, isExact))
    return std::nullopt;
  return transform == Transform::asymmetric ? Coordinates::asymmetric : Coordinates::halfPixel;
}

Value resize(const Value &input, std::vector<Axis> axes, Transform transform, ResampleOptions options) {
  std::erase_if(axes,
                [](const Axis &axis) { return axis.in == axis.out && axis.step == 1 && axis.offset == 0; });
  if (axes.empty())
    return input;
  std::ranges::sort(axes, {}, &Axis::index);
  std::optional<Coordinates> named = namedCoordinates(axes, transform);
  options.coordinates = named.value_or(Coordinates::halfPixel);
  for (const Axis &axis : axes) {
    options.axes.push_back(axis.index);
    options.size.values.push_back(axis.out);
    if (!named) {
      options.step.values.push_back(std::isnan(axis.scale) ? 1 / axis.ratio() : axis.step);
      options.offset.values.push_back(axis.offset);
    }
  }
  return resample(input, options);
}

// Positions are linear in the output's index, so those that fall outside the input lie at the two ends.
// The rest is resampled, and the ends are padding.
Value cropAndResize(const Call &call, std::vector<Axis> axes, const ResampleOptions &options) {
  // The builder widens a filter by the step, and ONNX by the scale. A crop is where the two part.
  if (options.antialias)
    fail("expected tf_crop_and_resize without antialias, found both");
  std::vector<Scalar> region = call.constant(1).values;
  expectLength("roi", region.size(), 2 * axes.size());
  Shape before(call.term(0).rank()), after = before;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    auto low = static_cast<double>(region[position]),
         high = static_cast<double>(region[axes.size() + position]);
    if (!(low < high) || !std::isfinite(high - low))
      fail("expected a region that starts before it ends, found {0} to {1} on axis {2}", low, high,
           axis.index);
    place(axis, Transform::crop, low, high);
    if (axis.in == 1) // Every position is 0.
      continue;
    constexpr double kSlack = 1e-6; // The region's bounds are rounded to f32.
    const double out = axis.outputs(), last = axis.inputs() - 1;
    double first = std::clamp(std::ceil(-axis.offset / axis.step - kSlack), 0.0, out);
    double end = std::clamp(std::floor((last - axis.offset) / axis.step + kSlack) + 1, first, out);
    before[axis.index] = static_cast<int64_t>(first);
    after[axis.index] = static_cast<int64_t>(out - end);
    axis.out = static_cast<int64_t>(end - first);
    axis.offset += first * axis.step;
  }
  return pad(resize(call.value(0), axes, Transform::crop, options),
             {before, after, PadMode::constant, call.real("extrapolation_value", 0)});
}

std::vector<double> scalesOf(const Call &call, size_t input) {
  Array scales = call.constant(input);
  return {scales.values.begin(), scales.values.end()};
}

} // namespace

// Coordinates are asymmetric. The nearest input is the one before on an axis that grows, and the one after on
// an axis that shrinks.
Results importUpsample(const Call &call) {
  const Term &input = call.term(0);
  std::vector<Axis> growing, shrinking;
  ResampleMode mode = modeOf(call);
  for (Axis axis : byScales(input.extents(), axesBetween(0, input.rank()),
                            call.has("scales") ? call.reals("scales") : scalesOf(call, 1))) {
    place(axis, Transform::asymmetric);
    (axis.scale < 1 && mode == ResampleMode::nearest ? shrinking : growing).push_back(axis);
  }
  Value shrunk =
      resize(input.value(), shrinking, Transform::asymmetric, {.mode = mode, .rounding = Rounding::ceil});
  return resize(shrunk, growing, Transform::asymmetric, {.mode = mode});
}

Results importResize(const Call &call) {
  if (call.opset() < 11)
    return importUpsample(call);
  const Term &input = call.term(0);
  Shape indices = checkedAxes(call.integers("axes", axesBetween(0, input.rank())), input.rank());
  // Opset 11 leaves an input out by giving an empty tensor.
  auto isGiven = [&](size_t position) { return call.has(position) && call.term(position).count() > 0; };
  if (isGiven(2) == isGiven(3))
    fail("expected either scales or sizes, found {0}", isGiven(2) ? "both" : "neither");
  std::vector<Axis> axes = isGiven(2) ? byScales(input.extents(), indices, scalesOf(call, 2))
                                      : bySizes(call, input.extents(), indices);

  ResampleOptions options{.mode = modeOf(call)};
  if (options.mode == ResampleMode::nearest) {
    options.rounding = call.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::halfDown},
                                                              {"round_prefer_ceil", Rounding::halfUp},
                                                              {"floor", Rounding::floor},
                                                              {"ceil", Rounding::ceil}});
  } else {
    options.cubicCoefficient = call.real("cubic_coeff_a", -0.75);
    options.antialias = call.flag("antialias");
    options.excludeOutside = call.flag("exclude_outside");
  }
  auto transform = call.choice<Transform>("coordinate_transformation_mode",
                                          {{"half_pixel", Transform::halfPixel},
                                           {"half_pixel_symmetric", Transform::symmetric},
                                           {"pytorch_half_pixel", Transform::pytorch},
                                           {"align_corners", Transform::alignCorners},
                                           {"asymmetric", Transform::asymmetric},
                                           {"tf_half_pixel_for_nn", Transform::tensorflow},
                                           {"tf_crop_and_resize", Transform::crop}});
  if (transform == Transform::crop)
    return cropAndResize(call, axes, options);
  // An axis that keeps its size and scale is left alone, even by the transform that shifts half a pixel.
  std::erase_if(axes, [](const Axis &axis) { return axis.scale == 1; });
  for (Axis &axis : axes) {
    place(axis, transform);
    // This transform puts a lone output at the first input, and not in the middle.
    if (transform == Transform::pytorch && !axis.out.isFixed() && !axis.out.isAtLeast(axis.in))
      call.require(axis.out, min(axis.in, 2), "a resized extent");
  }
  return resize(input.value(), axes, transform, options);
}

} // namespace lamella::onnx
