// Layers of random shape.
#pragma once

#include "tests/support/Terms.h"

#include <gtest/gtest.h>

/// A test that runs `cases` times the `effort`, each with a `trial` of its own seed.
#define RANDOM_TEST(Suite, cases)                                                                            \
  struct Suite : ::lamella::test::TrialTest, testing::WithParamInterface<int> {};                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Range(0, (cases) * ::lamella::test::effort()));                 \
  TEST_P(Suite, MatchesTheReference)

namespace lamella::test {

struct TrialTest : testing::Test {
  Trial trial;
};

/// One of these functions or combiners, and a smooth one if the trial `avoidsKinks`.
std::string randomFunction(Trial &trial, std::initializer_list<const char *> names);
/// Counts at, below and above the widths of vectors.
int64_t randomChannels(Trial &trial);
int64_t randomDivisor(Trial &trial, int64_t number);
Layout randomLayout(Trial &trial);
/// A batch, channels, and 1 to 3 spatial axes.
Index randomShape(Trial &trial);
/// An input of that shape and any layout.
Term randomImage(Trial &trial);
/// At least one axis, in order.
Index randomAxes(Trial &trial, int64_t rank);

Term randomConv(Trial &trial, const Term &x);
Term randomDeconv(Trial &trial, const Term &x);
Term randomDepthwise(Trial &trial, const Term &x);
Term randomDepthwiseDeconv(Trial &trial, const Term &x);
Term randomGroupNorm(Trial &trial, const Term &x);
Term randomResample(Trial &trial, const Term &x);
Term randomPool(Trial &trial, const Term &x);
/// Any of those above.
Term randomPrimitive(Trial &trial, const Term &x);

/// An activation, or arithmetic with an operand that broadcasts.
Term randomPostOp(Trial &trial, const Term &x);
Term randomArithmetic(Trial &trial, const Term &x, const std::string &function);
/// These keep a rank of 3 to 5.
Term randomMovement(Trial &trial, const Term &x);
Term randomBranch(Trial &trial, const Term &x);

} // namespace lamella::test
