#include "tests/support/RandomGraphs.h"

#include <cmath>

namespace lamella::test {
namespace {

using Step = Term (*)(Trial &, const Term &);

/// Past this a tensor gets only steps that do not enlarge it, which keeps the reference quick.
bool isSmall(const Term &x) {
  return reference::product(x.typicalShape()) < 10'000 && x.typicalShape()[1] <= 128;
}

DType randomDtype(Trial &trial) {
  using enum DType;
  return trial.pick({f32, bf16, bf16, f16, f8_e5m2, f8_e4m3, s32, s8, u8, u8});
}

Term randomInput(Trial &trial, bool hasOpenDimensions, DType dtype) {
  Extents extents = randomShape(trial);
  for (size_t axis = 0; hasOpenDimensions && axis < extents.size(); ++axis)
    if (axis != 1 && (trial.chance(0.7) || (axis + 1 == extents.size() && extents.isFixed())))
      extents[axis] = trial.graph.dimension("D" + std::to_string(axis), extents[axis].fixed());
  const Layout layout = randomLayout(trial);
  return trial.input(trial.data(trial.shapeOf(extents)), extents, layout, dtype);
}

/// A skip connection, where the two have axes in common.
Term joined(Trial &trial, const Term &x, const Term &earlier) {
  if (x.value.dtype() != earlier.value.dtype() || x.rank() != earlier.rank() ||
      x.value.extents()[0] != earlier.value.extents()[0])
    return x;
  const Term skip =
      x.value.extents() == earlier.value.extents() ? earlier : resampleLike(earlier, "nearest", x);
  return x.shape()[1] == skip.shape()[1] && trial.chance(0.7)
             ? map(trial.avoidsKinks ? "add" : "max", {x, skip})
             : concat(x, skip);
}

void grow(Trial &trial, const Term &input, Step step, const std::optional<Term> &first = {}) {
  std::vector<Term> terms{input};
  if (first)
    terms.push_back(*first);
  auto earlier = [&] { return terms[trial.between(0, std::ssize(terms) - 1)]; };
  for (int64_t left = trial.between(2, 6); left > 0; --left) {
    Term x = terms.back();
    if (terms.size() > 1 && trial.chance(0.15)) {
      trial.output(x, randomLayout(trial));
      x = earlier();
    }
    x = step(trial, x);
    terms.push_back(isSmall(x) && trial.chance(0.25) ? joined(trial, x, earlier()) : x);
  }
  const Term &last = terms.back();
  const Port port = trial.graph.inputs().front();
  const bool mayOverwrite = last.value.extents() == input.value.extents() &&
                            last.value.dtype() == port.dtype && port.layout.empty();
  if (mayOverwrite)
    trial.output(last, Layout::plain, input.value);
  else
    trial.output(last, randomLayout(trial));
}

Term randomReduction(Trial &trial, const Term &x) {
  const Index axes = randomAxes(trial, x.rank());
  if (trial.chance(0.3))
    return softmax(x, {axes.front()});
  const Term reduced = reduce(x, randomFunction(trial, {"mean", "max", "min"}), axes);
  return trial.chance(0.2) ? reduced : map("add", {x, reduced});
}

Term floatStep(Trial &trial, const Term &x) {
  // The gradient of a narrow weight is rounded, which a difference would not show.
  if (!trial.avoidsKinks)
    trial.weightDtype = trial.pick({DType::f32, DType::f32, DType::f32, DType::bf16, DType::f16});
  return (isSmall(x)
              ? trial.pick({randomPrimitive, randomPrimitive, randomPrimitive, randomPostOp, randomPostOp,
                            randomMovement, randomMovement, randomBranch, randomReduction})
              : trial.pick({randomPostOp, randomPool, randomReduction}))(trial, x);
}

/// Whole numbers of at most 256, so that a sum of their products with small weights is exact in f32.
Term narrowed(Trial &trial, const Term &x) {
  const DType dtype = randomDtype(trial);
  const double scale = trial.pick({1, 4, 32});
  if (dtype == DType::s8 || dtype == DType::u8) {
    const Term zero = trial.constant(double(trial.between(0, 100)), dtype);
    const Array steps = reference::map("round", {reference::map("div", {x.expected, scale})});
    return {quantize(x.value, dtype, {scale, zero.value}),
            rounded(reference::map("add", {steps, zero.expected}), dtype)};
  }
  const Term whole = map("floor", {map("mul", {x, trial.constant(1 / scale)})});
  return cast(map("min", {map("max", {whole, trial.constant(-256)}), trial.constant(256)}), dtype);
}

bool isBytes(const Term &x) { return x.value.dtype() == DType::s8 || x.value.dtype() == DType::u8; }

Term widened(Trial &trial, const Term &x) {
  return isBytes(x) ? dequantized(trial, x, 1,
                                  trial.pick({ZeroPoint::none, ZeroPoint::common, ZeroPoint::common,
                                              ZeroPoint::perChannel}))
                    : cast(x, DType::f32);
}

Term exactStep(Trial &trial, const Term &x) {
  if (!isSmall(x) || trial.chance(0.15)) {
    const Term wide = widened(trial, x);
    return narrowed(trial, randomArithmetic(trial, wide, trial.pick({"add", "sub", "mul", "min", "max"})));
  }
  if (trial.chance(0.3))
    return randomMovement(trial, x);
  if (trial.chance(0.2))
    return trial.chance(0.5) ? pool(x, "max", centred(x, 3, trial.between(1, 2))) : upsample(x, "nearest", 2);

  const DType dtype = x.value.dtype();
  trial.weightDtype = isBytes(x) ? DType::s8 : dtype == DType::s32 ? DType::f32 : dtype;
  const Step layer =
      trial.pick({randomConv, randomConv, randomDeconv, randomDepthwise, randomDepthwiseDeconv});
  const Term y = layer(trial, isBytes(x) || dtype == DType::s32 ? widened(trial, x) : x);
  return narrowed(trial, trial.chance(0.3) ? map("relu", {y}) : y);
}

} // namespace

void randomFloatGraph(Trial &trial, bool hasOpenDimensions) {
  trial.tolerance = kNetworkTolerance;
  const DType dtype = trial.chance(0.8) ? DType::f32 : randomDtype(trial);
  const Term x = randomInput(trial, hasOpenDimensions, dtype);
  grow(trial, dtype == DType::f32 ? x : cast(x, DType::f32), floatStep);
}

// Rounding may put a value on either side of a kink, so only the input itself meets one.
void randomGradientGraph(Trial &trial, bool hasOpenDimensions) {
  trial.tolerance = kNetworkTolerance;
  trial.differentiate([&](Trial &forward) {
    forward.inputWeightChance = 0.7;
    const Term x = randomInput(forward, hasOpenDimensions, DType::f32);
    const Term first =
        forward.pick<Step>({randomPool, randomPostOp, randomConv, randomDepthwise})(forward, x);
    forward.avoidsKinks = true;
    grow(forward, x, floatStep, first);
  });
}

void randomExactGraph(Trial &trial, bool hasOpenDimensions) {
  trial.useWholeNumbers();
  trial.convDtype = DType::f32;
  trial.largestWeight = 4;
  grow(trial, randomInput(trial, hasOpenDimensions, randomDtype(trial)), exactStep);
}

} // namespace lamella::test
