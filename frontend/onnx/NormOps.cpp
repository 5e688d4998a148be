// Norms and softmax.
#include "frontend/onnx/OpImporters.h"

namespace lamella::onnx {
namespace {

double epsilonOf(const Call &call) { return call.real("epsilon", 1e-5); }

/// The axes from the attribute `axis` to the last.
Shape trailingAxes(const Call &call, int64_t fallback) {
  int64_t rank = call.term(0).rank();
  return axesBetween(checkedAxis(call.integer("axis", fallback), rank), rank);
}

/// Before opset 13, a softmax flattens every axis from `axis` on.
Shape softmaxAxes(const Call &call) {
  if (call.opset() < 13)
    return trailingAxes(call, 1);
  return {checkedAxis(call.integer("axis", -1), call.term(0).rank())};
}

int64_t channelsOf(const Call &call) {
  expectRank(call.term(0), 2);
  return call.term(0).extents()[1].fixed();
}

} // namespace

Results importBatchNormalization(const Call &call) {
  if (call.flag("training_mode") || (call.opset() < 14 && call.outputCount() > 1))
    fail("expected a model that was exported for inference, found BatchNormalization in training mode");
  return batchNorm(call.value(0),
                   {call.value(1), call.value(2), call.value(3), call.value(4), epsilonOf(call)});
}

Results importInstanceNormalization(const Call &call) {
  int64_t channels = channelsOf(call);
  // The op has no way to leave a parameter out, so exporters fill it with ones or zeros.
  auto unlessFilled = [&](size_t input, Number neutral) {
    std::optional<Array> array = call.term(input).constant();
    bool isNeutral = array && array->shape == Shape{channels} &&
                     std::count(array->values.begin(), array->values.end(), neutral) == channels;
    return isNeutral ? Value() : call.value(input);
  };
  return groupNorm(call.value(0), {.groups = std::max<int64_t>(channels, 1),
                                   .weight = unlessFilled(1, 1),
                                   .bias = unlessFilled(2, 0),
                                   .eps = epsilonOf(call)});
}

// The scale and the bias are per group in opset 18, and per channel from opset 21.
Results importGroupNormalization(const Call &call) {
  int64_t channels = channelsOf(call), groups = call.integer("num_groups");
  auto perChannel = [&](const Term &parameter) {
    if (call.opset() >= 21 || groups < 1 || channels % groups != 0 || parameter.shape() != Shape{groups})
      return parameter.value();
    Term column = reshaped(parameter, {groups, 1});
    return reshaped(broadcasted(column, {groups, channels / groups}), {channels}).value();
  };
  return groupNorm(call.value(0), {.groups = groups,
                                   .weight = perChannel(call.term(1)),
                                   .bias = perChannel(call.term(2)),
                                   .eps = epsilonOf(call)});
}

Results importLayerNormalization(const Call &call) {
  Value x = call.value(0);
  Shape axes = trailingAxes(call, -1);
  Value y = layerNorm(x, {axes, call.value(1), call.optionalValue(2), epsilonOf(call)});
  if (call.outputCount() == 1)
    return y;
  Value average = mean(x, {axes, true}, inF32());
  Value variance = mean(square(sub(x, average, inF32())), {axes, true});
  return std::vector<Term>{y, average, rsqrt(add(variance, epsilonOf(call)))};
}

Results importRmsNormalization(const Call &call) {
  Value x = call.value(0), scale = call.value(1);
  Value meanSquare = mean(square(x, inF32()), {trailingAxes(call, -1), true});
  return mul(mul(x, rsqrt(add(meanSquare, epsilonOf(call))), inF32()), scale, like(scale));
}

Results importSoftmax(const Call &call) { return softmax(call.value(0), softmaxAxes(call)); }

// log(softmax(x)) would underflow, so: d − log Σ exp(d), with d = x − max(x).
Results importLogSoftmax(const Call &call) {
  Value x = call.value(0);
  if (call.term(0).isEmpty())
    return x;
  ReduceOptions along{softmaxAxes(call), true};
  Value shifted = sub(x, amax(x, along), inF32());
  return sub(shifted, log(sum(exp(shifted), along)), like(x));
}

} // namespace lamella::onnx
