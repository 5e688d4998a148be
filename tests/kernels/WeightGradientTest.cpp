// A weight's gradient alone, from callers' arrays, which it may read where they lie.
#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

/// Adds the gradient of the weight of `layer`, from an input of `shape`, to the trial's outputs.
void addWeightGradient(Trial &trial, const Index &shape, const Layer &layer) {
  Index result{shape[0], layer.channels}, weight{layer.channels, shape[1] / layer.groups};
  ConvOptions options{.stride = {}, .padding = {}, .dilation = {}, .groups = layer.groups};
  for (size_t axis = 0; axis < layer.windows.size(); ++axis) {
    const Window &window = layer.windows[axis];
    result.push_back((shape[axis + 2] + window.before + window.after - window.span()) / window.stride + 1);
    weight.push_back(window.kernel);
    options.stride.values.push_back(window.stride);
    options.dilation.values.push_back(window.dilation);
    options.padding.values.push_back(window.before);
    options.paddingAfter.values.push_back(window.after);
  }
  auto operand = [&](const Index &extents) {
    return trial.input(trial.data(extents),
                       trial.pick({Layout::channelsLast, Layout::blocked16, randomLayout(trial)}));
  };
  const Term x = operand(shape), dy = operand(result);
  trial.output({convBackwardWeight(dy.value, x.value, weight, options),
                reference::weightGradient(x.expected, dy.expected, layer.windows, layer.groups)});
}

void checkRandomWindows(Trial &trial, int64_t groups, int64_t inputs, int64_t outputs, bool padded) {
  trial.useWholeNumbers();
  const int64_t axes = trial.between(1, 3);
  Index shape{trial.between(1, 2), groups * inputs};
  Windows windows(axes);
  for (Window &window : windows) {
    window = {trial.between(1, axes == 3 ? 3 : 7 - 2 * (axes - 1)), trial.pick({1, 1, 2}),
              trial.pick({1, 1, 2})};
    window.before = padded ? trial.between(0, window.kernel / 2) : 0;
    window.after = padded ? trial.between(0, window.kernel / 2) : 0;
    shape.push_back(window.span() + trial.between(0, axes == 1 ? 1500 : axes == 2 ? 24 : 7));
  }
  addWeightGradient(trial, shape, {groups * outputs, windows, groups});
  trial.check(Algorithm::direct);
}

RANDOM_TEST(RandomDepthwiseWeightGradient, 10) {
  checkRandomWindows(trial, trial.pick({5, 16, 40, 48}), 1, 1, /*padded=*/true);
}

RANDOM_TEST(RandomNarrowGroupsWeightGradient, 8) {
  checkRandomWindows(trial, trial.pick({2, 5, 8}), trial.between(1, 6), trial.pick({1, 2, 4, 8}),
                     /*padded=*/true);
}

RANDOM_TEST(RandomUnpaddedWeightGradient, 8) {
  checkRandomWindows(trial, 1, trial.pick({3, 16, 29, 32}), trial.pick({7, 16, 48}), /*padded=*/false);
}

using WeightGradient = TrialTest;

TEST_F(WeightGradient, OfAWidePointwiseConvReadsNoChannelPastTheLast) {
  trial.useWholeNumbers();
  for (int64_t inputs : {80, 112, 208})
    addWeightGradient(trial, {2, inputs, 5, 7}, {288 - inputs, Windows(2)});
  trial.check();
}

} // namespace
} // namespace lamella::test
