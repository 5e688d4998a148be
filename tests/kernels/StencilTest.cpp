#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

void checkLayer(Trial &trial, Term (*layer)(Trial &, const Term &)) {
  Term y = layer(trial, randomImage(trial));
  trial.output(y, randomLayout(trial));
  trial.check();
}

RANDOM_TEST(RandomResample, 20) { checkLayer(trial, randomResample); }
RANDOM_TEST(RandomPool, 16) { checkLayer(trial, randomPool); }

RANDOM_TEST(RandomMovement, 24) {
  trial.tolerance = 0;
  checkLayer(trial, [](Trial &trial, const Term &x) {
    return randomMovement(trial, trial.chance(0.5) ? randomMovement(trial, x) : x);
  });
}

using Resample = TrialTest;

// Output 1 of 6 lies at exactly 4.5 of 20, where coordinates in f32 land just below.
TEST_F(Resample, BreaksAnExactTieUpwards) {
  trial.tolerance = 0;
  trial.output(resample(trial.input(trial.data({1, 1, 20})), "nearest", "half_pixel", {6}));
  trial.check();
}

TEST_F(Resample, NeverMultipliesAnInfinityByZero) {
  trial.output(resample(trial.input({{1, 1, 3}, {INFINITY, 1, 2}}), "linear", "align_corners", {5}));
  trial.check();
}

// With a = −3/4, the weights halfway between two inputs are (−3, 19, 19, −3)/32.
TEST_F(Resample, InterpolatesACubic) {
  Term x = trial.input({{1, 1, 4}, {0, 32, 0, 64}});
  ResampleOptions options{.mode = ResampleMode::cubic, .size = 7, .coordinates = Coordinates::alignCorners};
  trial.output({lamella::resample(x.value, options), {{1, 1, 7}, {0, 19, 32, 13, 0, 29, 64}}});
  options.excludeOutside = true;
  trial.output({lamella::resample(x.value, options), {{1, 1, 7}, {0, 19.0 * 32 / 35, 32, 13, 0, 32, 64}}});
  trial.check();
}

// Halving stretches the triangle to the weights (1, 3, 3, 1)/8.
TEST_F(Resample, AntialiasesWhenItShrinks) {
  Term x = trial.input({{1, 1, 4}, {8, 16, 0, 80}});
  trial.output({lamella::resample(x.value, {.mode = ResampleMode::linear, .size = 2, .antialias = true}),
                {{1, 1, 2}, {10, 42}}});
  trial.check();
}

// These axes get a formula in place of a list.
TEST_F(Resample, TakesLongAxes) {
  const Term x = trial.input(trial.data({1, 1, 140'003}));
  for (const char *mode : {"nearest", "linear"}) {
    trial.output(upsample(x, mode, 2));
    trial.output(resample(x, mode, "half_pixel", {70'001}));
    trial.output(resample(x, mode, "align_corners", {150'000}));
  }
  const Term few = trial.input(trial.data({1, 1, 7}));
  trial.output(resample(few, "nearest", "half_pixel", {1'100'003}));
  trial.output(resample(few, "linear", "half_pixel", {1'100'003}));
  trial.output(pool(x, "mean", {{4, 2, 1, 2, 1}}, /*ceilMode=*/true));
  trial.output(pad(x, "reflect", {0, 0, 5}, {0, 0, 1}));
  trial.check();
}

using Pool = TrialTest;

TEST_F(Pool, KeepsNanAndInfinities) {
  trial.output(
      pool(trial.input({{1, 1, 8}, {NAN, 1, 2, NAN, -INFINITY, -INFINITY, 0, INFINITY}}), "max", {{2, 2}}));
  trial.check();
}

TEST_F(Pool, GivesMinusInfinityForAWindowThatMissesTheInput) {
  trial.output(pool(trial.input({{1, 1, 2}, {1, 2}}), "max", {{2, 1, 3, 2, 2}}));
  trial.check();
}

using Movement = TrialTest;

TEST_F(Movement, ShufflesPixels) {
  trial.tolerance = 0;
  trial.output(pixelShuffle(trial.input(trial.data({2, 18, 7, 1})), 3));
  trial.output(pixelShuffle(trial.input(trial.data({1, 20, 5, 19}), Layout::blocked8), 2));
  trial.output(pixelShuffle(trial.input(trial.data({1, 64, 3, 4})), 2), Layout::channelsLast);
  trial.check();
}

TEST_F(Movement, TransposesEightAxes) {
  trial.tolerance = 0;
  trial.output(transpose(trial.input(trial.data({2, 3, 1, 4, 2, 5, 3, 2})), trial.permutation(8)));
  trial.check();
}

TEST_F(Movement, ReordersBetweenEveryTwoLayouts) {
  using enum Layout;
  trial.tolerance = 0;
  for (Layout from : {plain, channelsLast, blocked4, blocked8, blocked16}) {
    Term x = trial.input(trial.data({2, 19, 3, 7}), from);
    for (Layout to : {plain, channelsLast, blocked4, blocked8, blocked16})
      trial.output(x, to);
  }
  trial.check();
}

} // namespace
} // namespace lamella::test
