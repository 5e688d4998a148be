#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

RANDOM_TEST(RandomGroupNorm, 14) {
  Term y = randomGroupNorm(trial, randomImage(trial));
  trial.output(y, randomLayout(trial));
  trial.check();
}

using GroupNorm = TrialTest;

TEST_F(GroupNorm, GivesItsStatistics) {
  Term x = trial.input(trial.data({3, 24, 7, 9}, 2, 1), Layout::blocked16);
  Statistics statistics = moments(x, 4);
  trial.output(groupNorm(x, statistics));
  trial.output(statistics.mean);
  trial.output(statistics.variance);
  trial.check();
}

// An f32 mean near 10,000 is only good to half an ulp, 5e-4 deviations. E[x²] − E[x]² would be off by
// several.
TEST_F(GroupNorm, StaysAccurateFarFromZero) {
  trial.tolerance = 1e-3;
  for (Layout layout : {Layout::plain, Layout::blocked8}) {
    Term x = trial.input(trial.data({2, 32, 12, 12}, 1, 10'000), layout);
    trial.output(groupNorm(x, moments(x, 4)), layout);
  }
  trial.check();
}

TEST_F(GroupNorm, StaysAccurateOverMillionsOfValues) {
  Term x = trial.input(trial.data({1, 8, 512, 512}, 0.3, 0.5), Layout::channelsLast);
  trial.output(groupNorm(x, moments(x, 1)));
  trial.check();
}

TEST_F(GroupNorm, TurnsSingleValuesIntoZero) {
  trial.tolerance = 0;
  Term x = trial.input(trial.data({7, 27, 1}));
  trial.output(groupNorm(x, moments(x, 27)));
  trial.check();
}

RANDOM_TEST(RandomReduction, 16) {
  std::string kind = trial.pick({"sum", "mean", "max", "min"});
  // With a mean away from zero, a sum of everything does not cancel.
  Layout layout = randomLayout(trial);
  Term x = trial.input(trial.data(randomShape(trial), 1, kind == "max" ? -5 : 5), layout);
  trial.output(reduce(x, kind, randomAxes(trial, x.rank())));
  trial.check();
}

RANDOM_TEST(RandomSoftmax, 8) {
  Layout layout = randomLayout(trial);
  Term x = trial.input(trial.data(randomShape(trial), 3, trial.pick({0, -200, 200})), layout);
  trial.output(softmax(x, randomAxes(trial, x.rank())));
  trial.check();
}

RANDOM_TEST(RandomLayerNorm, 4) {
  Index shape = randomShape(trial);
  shape.back() = 8 + randomChannels(trial);
  trial.output(layerNorm(trial, trial.input(trial.data(shape, 1, 3))));
  trial.check();
}

using Reduction = TrialTest;

TEST_F(Reduction, OfVeryManyValuesIsSplitWithoutLosingAny) {
  Term prime = trial.input(trial.data({1'000'003}, 1, -9));
  trial.output(reduce(prime, "mean", {0}));
  trial.output(reduce(prime, "max", {0}));
  trial.output(reduce(trial.input(trial.data({3, 40'000}, 1, 1)), "sum", {0, 1}));
  trial.output(reduce(trial.input(trial.data({1, 5, 200, 200}, 1, 1), Layout::blocked8), "mean", {2, 3}));
  trial.check();
}

TEST_F(Reduction, KeepsANan) {
  Array values = trial.data({3, 37});
  values.values[40] = NAN;
  Term x = trial.input(values);
  for (int64_t axis : {0, 1})
    for (const char *kind : {"max", "min"})
      trial.output(reduce(x, kind, {axis}));
  trial.check();
}

TEST_F(Reduction, ArgmaxTakesTheFirstOfEquals) {
  trial.tolerance = 0;
  Term x = trial.input({{2, 4}, {1, 7, 7, 0, 1, 2, 9, 9}});
  trial.output({argmax(x.value, {.axes = {1}}), {{2}, {1, 2}}});
  trial.output({argmax(x.value, {.axes = {0}}), {{4}, {0, 0, 1, 1}}});
  trial.check();
}

} // namespace
} // namespace lamella::test
