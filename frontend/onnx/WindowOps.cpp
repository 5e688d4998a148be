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
  Shape extents, kernel, stride, dilation, before, after;
  AutoPad autoPad;

  Window(const Call &call, const Value &input, const Value &weight = {}) {
    expectRank(input, 3);
    extents = ArrayRef(input.shape()).drop_front(2);
    size_t axes = extents.size();
    if (weight) {
      expectRank(weight, input.rank(), input.rank());
      kernel = ArrayRef(weight.shape()).drop_front(2);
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
  int64_t span(size_t axis, int64_t windows) const {
    return product({windows, stride[axis]}) - stride[axis] + product({kernel[axis], dilation[axis]}) -
           dilation[axis] + 1;
  }

  /// SAME_UPPER puts the odd one at the end.
  void share(size_t axis, int64_t padding) {
    before[axis] = autoPad == AutoPad::sameUpper ? padding / 2 : padding - padding / 2;
    after[axis] = padding - before[axis];
  }

  /// SAME pads just enough for ceil(extent / stride) windows.
  void padForward() {
    for (size_t axis = 0; keepsSize() && axis < extents.size(); ++axis) {
      int64_t windows = (extents[axis] + stride[axis] - 1) / stride[axis];
      share(axis, std::max<int64_t>(span(axis, windows) - extents[axis], 0));
    }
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

PoolOptions poolOptions(const Call &call) {
  Window window(call, call.value(0));
  window.padForward();
  return {.kernel = window.kernel,
          .stride = window.stride,
          .padding = window.before,
          .paddingAfter = window.after,
          .dilation = window.dilation,
          .ceilMode = call.flag("ceil_mode") && window.autoPad == AutoPad::notSet,
          .countIncludePad = call.flag("count_include_pad")};
}

/// The spatial extents that a ConvTranspose is asked for. None where its pads decide.
Shape requestedSize(const Call &call, const Window &window) {
  size_t axes = window.extents.size();
  if (call.has("output_shape")) {
    // Some converters write the batch and the channels too.
    size_t length = call.integers("output_shape").size() == axes + 2 ? axes + 2 : axes;
    return ArrayRef(sizesOf(call, "output_shape", length, 0)).take_back(axes);
  }
  Shape size;
  for (size_t axis = 0; window.keepsSize() && axis < axes; ++axis)
    size.push_back(product({window.extents[axis], window.stride[axis]}));
  return size;
}

} // namespace

Value convolve(const Call &call, const Value &input, const Value &weight, const Value &bias,
               Algorithm algorithm) {
  Window window(call, input, weight);
  window.padForward();
  ConvOptions options = window.convOptions(call, bias);
  options.algorithm = algorithm;
  return conv(input, weight, options);
}

Results importConv(const Call &call) {
  return convolve(call, call.value(0), call.value(1), call.optionalValue(2));
}

// The whole result spans one window for each input, and then the output padding. A smaller size is cropped
// from both ends, and a larger one extends the end.
Results importConvTranspose(const Call &call) {
  Window window(call, call.value(0), call.value(1));
  Shape extra = sizesOf(call, "output_padding", window.extents.size(), 0);
  Shape requested = requestedSize(call, window);
  for (auto [axis, size] : llvm::enumerate(requested)) {
    int64_t excess = window.span(axis, window.extents[axis]) + extra[axis] - size;
    window.share(axis, std::max<int64_t>(excess, 0));
    extra[axis] -= std::min<int64_t>(excess, 0);
  }
  ConvOptions options = window.convOptions(call, call.optionalValue(2));
  options.outputPadding = extra;
  return deconv(call.value(0), call.value(1), options);
}

Results importMaxPool(const Call &call) { return maxPool(call.value(0), poolOptions(call)); }
Results importAveragePool(const Call &call) { return avgPool(call.value(0), poolOptions(call)); }

} // namespace lamella::onnx
