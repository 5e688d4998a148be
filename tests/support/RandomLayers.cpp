#include "tests/support/RandomLayers.h"

#include <array>
#include <set>

namespace lamella::test {
namespace {

Index randomExtents(Trial &trial, int64_t rank) {
  constexpr std::array<int64_t, 3> kLongest{100, 24, 8};
  Index extents(rank);
  for (int64_t &extent : extents)
    extent = trial.chance(0.08) ? 1 : trial.between(1, kLongest.at(rank - 1));
  return extents;
}

/// Any window that leaves a result, padding wider than the kernel and strides that skip positions included.
Window randomWindow(Trial &trial, int64_t extent, bool transposed, bool keepsSmall) {
  while (true) {
    Window w{trial.pick({1, 2, 3, 3, 4, 5, 7}), trial.pick({1, 1, 2, 2, 3, 4}), trial.pick({1, 1, 1, 2, 3})};
    w.before = trial.pick<int64_t>({0, w.span() / 2, w.span() / 2, trial.between(0, w.span() + 1)});
    w.after = trial.chance(0.6) ? w.before : trial.between(0, w.span() + 1);
    w.outputPadding = transposed && trial.chance(0.5) ? trial.between(0, w.stride - 1) : 0;
    int64_t padding = w.before + w.after;
    bool fits = transposed ? (extent - 1) * w.stride + w.span() > padding : extent + padding >= w.span();
    if (fits && (!keepsSmall || (w.kernel <= 3 && w.stride <= 2)))
      return w;
  }
}

Layer randomLayer(Trial &trial, const Term &x, bool transposed, bool depthwise) {
  const Index shape = x.typicalShape();
  Layer layer;
  for (int64_t axis = 2; axis < x.rank(); ++axis)
    layer.windows.push_back(randomWindow(trial, x.typicalShape()[axis], transposed, x.rank() == 5));
  if (trial.chance(0.4) && *std::min_element(shape.begin() + 2, shape.end()) >= 2)
    layer.windows.assign(
        x.rank() - 2, trial.pick<Window>({{3, 1, 1, 1, 1}, {1}, {4, 2, 1, 1, 1}, {2, 2}, {3, 2, 1, 1, 1}}));
  layer.groups = depthwise           ? x.typicalShape()[1]
                 : trial.chance(0.7) ? 1
                                     : randomDivisor(trial, x.typicalShape()[1]);
  int64_t perGroup = depthwise           ? trial.pick({1, 1, 1, 2, 3})
                     : layer.groups == 1 ? randomChannels(trial)
                                         : trial.pick({1, 2, 3, 4, 8, 16});
  layer.channels = layer.groups * perGroup;
  layer.hasBias = trial.chance(0.7);
  layer.weightsAreInputs = trial.chance(trial.inputWeightChance);
  return layer;
}

/// An input or a constant, which can only have fixed extents.
Term randomOperand(Trial &trial, const Extents &extents, double deviation, double mean) {
  const Array values = trial.data(trial.shapeOf(extents), deviation, mean);
  return trial.chance(0.5) && extents.isFixed() ? trial.constant(values) : trial.input(values, extents);
}

Term randomPad(Trial &trial, const Term &x) {
  std::string mode = trial.pick({"constant", "constant", "reflect", "replicate", "circular"});
  Index before(x.rank(), 0), after = before;
  for (int64_t axis = trial.pick({1, 2, 2}); axis < x.rank(); ++axis) {
    int64_t most = std::min<int64_t>(x.typicalShape()[axis] - 1, 2),
            least = mode == "constant" ? -most / 2 : 0;
    before[axis] = trial.between(least, most);
    after[axis] = trial.between(least, most);
  }
  return pad(x, mode, before, after, mode == "constant" && trial.chance(0.5) ? 2 : 0);
}

} // namespace

std::string randomFunction(Trial &trial, std::initializer_list<const char *> names) {
  static const std::set<std::string> kKinked{"relu", "prelu", "abs", "hardswish", "min", "max"};
  while (true)
    if (std::string name = trial.pick(names); !trial.avoidsKinks || !kKinked.contains(name))
      return name;
}

int64_t randomChannels(Trial &trial) {
  return trial.pick({1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 32, 33, 48, 64, 80});
}

int64_t randomDivisor(Trial &trial, int64_t number) {
  while (true)
    if (int64_t divisor = trial.between(1, number); number % divisor == 0)
      return divisor;
}

Layout randomLayout(Trial &trial) {
  using enum Layout;
  return trial.pick({plain, plain, plain, channelsLast, blocked4, blocked8, blocked16});
}

Index randomShape(Trial &trial) {
  Index shape = randomExtents(trial, trial.pick({1, 2, 2, 3}));
  shape.insert(shape.begin(), {trial.pick({1, 1, 2, 3}), randomChannels(trial)});
  return shape;
}

Term randomImage(Trial &trial) {
  Layout layout = randomLayout(trial);
  return trial.input(trial.data(randomShape(trial)), layout);
}

Index randomAxes(Trial &trial, int64_t rank) {
  Index axes = trial.permutation(rank);
  axes.resize(trial.between(1, rank));
  std::ranges::sort(axes);
  return axes;
}

Term randomConv(Trial &trial, const Term &x) { return conv(trial, x, randomLayer(trial, x, false, false)); }
Term randomDeconv(Trial &trial, const Term &x) {
  return deconv(trial, x, randomLayer(trial, x, true, false));
}
Term randomDepthwise(Trial &trial, const Term &x) {
  return conv(trial, x, randomLayer(trial, x, false, true));
}
Term randomDepthwiseDeconv(Trial &trial, const Term &x) {
  return deconv(trial, x, randomLayer(trial, x, true, true));
}

Term randomGroupNorm(Trial &trial, const Term &x) {
  int64_t batch = x.typicalShape()[0], channels = x.typicalShape()[1],
          groups = randomDivisor(trial, channels);
  // A group of a few values may have almost no variance, and is then too ill conditioned to judge.
  bool isGiven = trial.chance(0.2) || reference::product(x.typicalShape()) < 16 * batch * groups;
  const Extents each{x.value.extents()[0], groups};
  Statistics statistics =
      isGiven ? Statistics{randomOperand(trial, each, 1, 0), randomOperand(trial, each, 0.2, 2)}
              : moments(x, groups);
  Term weight = trial.chance(0.75) ? trial.constant(trial.data({channels}, 0.2, 1)) : Term();
  Term bias = trial.chance(0.75) ? trial.constant(trial.data({channels}, 0.2)) : Term();
  // At other sizes any group may be that small.
  return groupNorm(x, statistics, weight, bias,
                   x.value.extents().withoutFirst(2).isFixed() ? trial.pick({1e-5, 1e-3}) : 0.1);
}

Term randomResample(Trial &trial, const Term &x) {
  std::string mode = trial.pick({"nearest", "linear"});
  if (trial.chance(0.3))
    return upsample(x, mode, trial.pick({2, 2, 3}));
  std::string coordinates = trial.pick({"half_pixel", "align_corners", "asymmetric"});
  return resample(x, mode, coordinates, randomExtents(trial, x.rank() - 2));
}

Term randomPool(Trial &trial, const Term &x) {
  Windows windows;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    Window &w = windows.emplace_back(
        Window{trial.between(1, std::min<int64_t>(x.typicalShape()[axis], 4)), trial.between(1, 3)});
    w.dilation = 2 * w.kernel <= x.typicalShape()[axis] && trial.chance(0.2) ? 2 : 1;
    w.before = trial.between(0, w.kernel / 2);
    w.after = trial.between(0, w.kernel / 2);
  }
  std::string kind = randomFunction(trial, {"max", "max", "mean", "mean_with_padding"});
  return pool(x, kind, windows, trial.chance(0.3));
}

Term randomPrimitive(Trial &trial, const Term &x) {
  return trial.pick({randomConv, randomDeconv, randomDepthwise, randomDepthwiseDeconv, randomGroupNorm,
                     randomResample, randomPool})(trial, x);
}

Term randomPostOp(Trial &trial, const Term &x) {
  if (trial.chance(0.4))
    return map(
        randomFunction(trial, {"relu", "sigmoid", "tanh", "silu", "gelu", "mish", "hardswish", "abs", "neg"}),
        {x});
  if (trial.chance(0.15))
    return batchNorm(trial, x);
  return randomArithmetic(trial, x,
                          randomFunction(trial, {"add", "add", "sub", "mul", "div", "min", "max", "prelu"}));
}

Term randomArithmetic(Trial &trial, const Term &x, const std::string &function) {
  Extents shape = x.value.extents().withoutFirst(trial.pick<int64_t>({0, 0, 1, x.rank()}));
  for (Extent &extent : shape)
    extent = trial.chance(0.6) ? extent : 1;
  Term other = function == "div" ? randomOperand(trial, shape, 0.2, 2) : randomOperand(trial, shape, 1, 0);
  return function == "div" || trial.chance(0.7) ? map(function, {x, other}) : map(function, {other, x});
}

Term randomMovement(Trial &trial, const Term &x) {
  int64_t axis = trial.between(0, x.rank() - 1), extent = x.typicalShape()[axis];
  switch (trial.between(0, 5)) {
  case 0: {
    int64_t start = trial.between(0, extent - 1), step = trial.pick({1, 1, 2, -1, -3});
    return slice(x, axis, start,
                 trial.between(0, (step > 0 ? extent - 1 - start : start) / std::abs(step)) + 1, step);
  }
  case 1: {
    Index indices(trial.between(1, extent + 2));
    std::ranges::generate(indices, [&] { return trial.between(0, extent - 1); });
    return gather(x, axis, indices);
  }
  case 2: {
    // Channels cannot be open.
    Index perm = trial.permutation(x.rank());
    if (!x.value.extents()[perm[1]].isFixed())
      std::iter_swap(perm.begin() + 1, std::ranges::find(perm, 1));
    return transpose(x, perm);
  }
  case 3:
    if (const Index &shape = x.shape(); x.value.extents().isFixed())
      return reshape(x, {shape[0], shape[2], reference::product(shape) / shape[0] / shape[2]});
    return flatten(x, 2);
  case 4:
    return concat(x, slice(x, axis, 0, trial.between(1, extent)), axis);
  default:
    return randomPad(trial, x);
  }
}

Term randomBranch(Trial &trial, const Term &x) {
  int64_t channels = x.typicalShape()[1];
  if (trial.chance(0.4))
    return map("add", {x, conv(trial, x, {channels, centred(x, 3)})});
  if (trial.chance(0.6))
    return concat(conv(trial, x, {randomChannels(trial), centred(x, 1)}), x);
  // Squeeze and excitation.
  Index spatial{2, 3, 4};
  spatial.resize(x.rank() - 2);
  return map("mul",
             {x, map("sigmoid", {conv(trial, reduce(x, "mean", spatial), {channels, centred(x, 1)})})});
}

} // namespace lamella::test
