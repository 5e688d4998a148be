// Convs and pools: the ops that slide a window.
#include "frontend/onnx/OpImporters.h"

namespace lamella::onnx {
namespace {

enum class AutoPad : uint8_t { notSet, valid, sameUpper, sameLower };

/// A list with `length` values of `least` or more, which is also the default.
Shape sizesOf(const Call &call, StringRef name, size_t length, int64_t least) {
  Shape values = call.integers(name, Shape(length, least));
  expectLength(name, values.size(), length);
  for (int64_t value : values)
    if (value < least || value > std::numeric_limits<int32_t>::max())
      fail("expected values from {0} to 2^31 - 1 in '{1}', found {2}", least, name, formatShape(values));
  return values;
}

/// The attributes that all of these ops share, with a value for each spatial axis.
struct Window {
  Extents extents;
  Shape kernel, stride, dilation, before, after;
  AutoPad autoPad;

  Window(const Call &call, const Value &input, const Value &weight = {}) {
    expectRank(input, 3);
    extents = input.extents().withoutFirst(2);
    size_t axes = extents.size();
    if (weight) {
      expectRank(weight, input.rank(), input.rank());
      kernel = weight.extents().withoutFirst(2).fixed();
      if (Shape stated = call.integers("kernel_shape", kernel); stated != kernel)
        fail("expected 'kernel_shape' to be the weight's {0}, found {1}", formatShape(kernel),
             formatShape(stated));
    } else {
      call.integers("kernel_shape");
      kernel = sizesOf(call, "kernel_shape", axes, 1);
    }
    stride = sizesOf(call, "strides", axes, 1);
    dilation = sizesOf(call, "dilations", axes, 1);
    autoPad = call.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::notSet},
                                                {"VALID", AutoPad::valid},
                                                {"SAME_UPPER", AutoPad::sameUpper},
                                                {"SAME_LOWER", AutoPad::sameLower}});
    Shape pads = autoPad == AutoPad::notSet ? sizesOf(call, "pads", 2 * axes, 0) : Shape(2 * axes);
    before = ArrayRef(pads).take_front(axes);
    after = ArrayRef(pads).drop_front(axes);
  }

  bool keepsSize() const { return autoPad == AutoPad::sameUpper || autoPad == AutoPad::sameLower; }

  /// From the first tap of the first of `windows` to the last tap of the last.
  Extent span(size_t axis, const Extent &windows) const {
    return (windows - 1) * stride[axis] + product({kernel[axis], dilation[axis]}) - dilation[axis] + 1;
  }

  /// SAME_UPPER puts the odd one at the end.
  Extent shareBefore(const Extent &padding) const {
    return autoPad == AutoPad::sameUpper ? floorDiv(padding, 2) : ceilDiv(padding, 2);
  }
  void share(size_t axis, int64_t padding) {
    before[axis] = shareBefore(padding).fixed();
    after[axis] = padding - before[axis];
  }

  /// SAME pads just enough for ceil(extent / stride) windows.
  Extent samePadding(size_t axis) const {
    const Extent padding = span(axis, ceilDiv(extents[axis], stride[axis])) - extents[axis];
    return max(padding, 0);
  }

  /// Under a stride, SAME's amounts depend on an open extent. They are then a pad of their own, with `value`.
  Value padForward(const Value &input, std::optional<double> value) {
    PadOptions own{Extents(extents.size(), 0), Extents(extents.size(), 0), PadMode::constant,
                   value.value_or(0)};
    bool needsOwn = false;
    for (size_t axis = 0; keepsSize() && axis < extents.size(); ++axis) {
      const Extent padding = samePadding(axis);
      if (padding.isFixed() || !value) {
        share(axis, padding.fixed());
        continue;
      }
      own.padding.values[axis] = shareBefore(padding);
      own.paddingAfter.values[axis] = padding - shareBefore(padding);
      needsOwn = true;
    }
    return needsOwn ? pad(input, own) : input;
  }

  ConvOptions convOptions(const Call &call, const Value &bias) const {
    return {.bias = bias,
            .stride = stride,
            .padding = before,
            .paddingAfter = after,
            .dilation = dilation,
            .groups = call.integer("group", 1)};
  }
};

PoolOptions poolOptions(const Call &call, const Window &window) {
  return {.kernel = window.kernel,
          .stride = window.stride,
          .padding = window.before,
          .paddingAfter = window.after,
          .dilation = window.dilation,
          .ceilMode = call.flag("ceil_mode") && window.autoPad == AutoPad::notSet,
          .countIncludePad = call.flag("count_include_pad")};
}

/// The spatial extents that a ConvTranspose is asked for. None where its pads decide.
Extents requestedSize(const Call &call, const Window &window) {
  size_t axes = window.extents.size();
  if (call.has("output_shape")) {
    // Some converters write the batch and the channels too.
    size_t length = call.integers("output_shape").size() == axes + 2 ? axes + 2 : axes;
    return ArrayRef(sizesOf(call, "output_shape", length, 0)).take_back(axes);
  }
  Extents size;
  for (size_t axis = 0; window.keepsSize() && axis < axes; ++axis)
    size.push_back(window.extents[axis] * window.stride[axis]);
  return size;
}

} // namespace

Value convolve(const Call &call, const Value &input, const Value &weight, const Value &bias,
               Algorithm algorithm) {
  Window window(call, input, weight);
  const Value padded = window.padForward(input, 0);
  ConvOptions options = window.convOptions(call, bias);
  options.algorithm = algorithm;
  return conv(padded, weight, options);
}

Results importConv(const Call &call) {
  return convolve(call, call.value(0), call.value(1), call.optionalValue(2));
}

// The whole result spans one window for each input, and then the output padding. A smaller size is cropped
// from both ends, and a larger one extends the end.
Results importConvTranspose(const Call &call) {
  Window window(call, call.value(0), call.value(1));
  Shape extra = sizesOf(call, "output_padding", window.extents.size(), 0);
  const Extents requested = requestedSize(call, window);
  for (auto [axis, size] : llvm::enumerate(requested)) {
    int64_t excess = (window.span(axis, window.extents[axis]) + extra[axis] - size).fixed();
    window.share(axis, std::max<int64_t>(excess, 0));
    extra[axis] -= std::min<int64_t>(excess, 0);
  }
  ConvOptions options = window.convOptions(call, call.optionalValue(2));
  options.outputPadding = extra;
  return deconv(call.value(0), call.value(1), options);
}

Results importMaxPool(const Call &call) {
  Window window(call, call.value(0));
  const Value padded = window.padForward(call.value(0), -std::numeric_limits<double>::infinity());
  return maxPool(padded, poolOptions(call, window));
}

Results importAveragePool(const Call &call) {
  Window window(call, call.value(0));
  const Value padded =
      window.padForward(call.value(0), call.flag("count_include_pad") ? std::optional(0.0) : std::nullopt);
  return avgPool(padded, poolOptions(call, window));
}

} // namespace lamella::onnx
