#include "tests/support/RandomLayers.h"

#include <cmath>
#include <limits>

namespace lamella::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Function : TrialTest, testing::WithParamInterface<size_t> {
  const reference::Function &function = reference::functions()[GetParam()];

  /// Applies the function to each row of `operands(position)`, which is judged by its own largest result.
  void output(const std::function<Array(size_t)> &operands) {
    std::vector<Term> terms;
    for (size_t position = 0; position < function.arity; ++position)
      terms.push_back(trial.input(operands(position)));
    trial.judgesRowByRow = true;
    trial.output(map(function.name, terms));
  }

  /// Rows of one magnitude each, so that small results must be accurate too.
  Array magnitudes(size_t position) {
    const std::vector<double> scales{1e-20, 1e-6, 1e-3, 0.1, 1, 3, 10, 25, 300, 1e4};
    Array x = trial.data({std::ssize(scales), 203});
    return position > 0 ? x : reference::map("mul", {x, Array({std::ssize(scales), 1}, scales)});
  }

  /// One row for each combination of special operands, with an ordinary value beside it to set the scale.
  Array specials(size_t position) const {
    const std::vector<double> values{NAN, -kInfinity, -1e30, -88, -2.5, -1,      -0.0, 0,
                                     0.5, 1,          2,     1.5, 89,   8388609, 1e30, kInfinity};
    Index shape(function.arity, std::ssize(values));
    shape.push_back(2);
    return Array::generate(shape, [&](const Index &at) {
      double x = at.back() == 0 ? values[at[position]] : 2;
      // A gate of exactly 0 times an infinite input has no agreed value, and nor has the phase of a huge one.
      bool isGated = std::isnan(function.apply(-kInfinity, 1, 1)) && function.apply(-1e30, 1, 1) == 0;
      bool isPeriodic = function.name == "sin" || function.name == "cos";
      return (isGated && x == -kInfinity) || (isPeriodic && std::isfinite(x) && std::abs(x) > 1e6) ? 2 : x;
    });
  }
};

TEST_P(Function, IsAccurateAtEveryMagnitudeAndOnSpecialValues) {
  output([&](size_t position) { return magnitudes(position); });
  output([&](size_t position) { return specials(position); });
  for (const std::string &cpu : testedCpus())
    trial.checkOn(cpu);
}

INSTANTIATE_TEST_SUITE_P(, Function, testing::Range(size_t{0}, reference::functions().size()),
                         [](const auto &info) { return reference::functions()[info.param].name; });

using Elementwise = TrialTest;

TEST_F(Elementwise, HandlesEveryTail) {
  trial.tolerance = 0;
  for (int64_t count = 1; count <= 17; ++count)
    trial.output(map("neg", {trial.input(trial.data({count}))}));
  trial.check();
}

TEST_F(Elementwise, RaisesToPowersThatHaveCheaperForms) {
  Term x = trial.input(trial.data({50}));
  for (double exponent : {-1.0, 0.5, 1.0, 2.0, 3.0})
    trial.output(map("pow", {x, trial.constant(exponent)}));
  trial.check();
}

// In f32, 41·(1/41) is below 1.
TEST_F(Elementwise, DividesExactlyBeforeAFloor) {
  trial.tolerance = 0;
  trial.output(map("floor", {map("div", {trial.input({{3}, {41, 82, 164}}), trial.constant(41)})}));
  trial.check();
}

using Conversion = TrialTest;

TEST_F(Conversion, RoundsAnIntegerResultEvenInsideAChain) {
  trial.tolerance = 0;
  Term x = trial.input({{4}, {1, 3, 5, 255}}, Layout::plain, DType::u8);
  trial.output({mul(mul(x.value, 1.5), 1, {.dtype = DType::f32}), {{4}, {2, 4, 8, 255}}});
  trial.check();
}

TEST_F(Conversion, QuantizesTiesBeforeAddingTheZeroPoint) {
  trial.tolerance = 0;
  Term x = trial.input({{1, 5}, {-1000, 1, 3, 5, 1000}});
  QuantizationOptions options{.scale = 2, .zeroPoint = 1};
  Value steps = quantize(x.value, DType::s8, options);
  trial.output({steps, {{1, 5}, {-128, 1, 3, 3, 127}}});
  trial.output({dequantize(steps, options), {{1, 5}, {-258, 0, 4, 4, 252}}});
  trial.check();
}

} // namespace
} // namespace lamella::test
