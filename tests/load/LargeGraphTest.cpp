// What keeps the time to compile in proportion to a graph's size.
#include "tests/support/Terms.h"

#include <gtest/gtest.h>

namespace lamella::test {
namespace {

constexpr int64_t kParts = 2100;

/// The parts differ in their values, and the last in its size too.
Term wideConcat(Trial &trial, int64_t parts) {
  std::vector<Value> values;
  Array expected({1, 0, 3}, {});
  for (int64_t part = 1; part <= parts; ++part) {
    const Term x = trial.input(trial.data({1, part == parts ? 2 : 1, 3}));
    values.push_back(x.value);
    expected.shape[1] += x.shape()[1];
    expected.values.insert(expected.values.end(), x.expected.values.begin(), x.expected.values.end());
  }
  return {lamella::concat(values), expected};
}

TEST(LargeGraph, AConcatOfThousandsOfPartsIsRight) {
  Trial trial;
  trial.tolerance = 0;
  trial.output(wideConcat(trial, kParts));
  trial.checkWith(trial.graph.compile());
}

TEST(LargeGraph, AConcatOfThousandsOfPartsHasTheCodeOfAFewHundred) {
  auto codeFor = [](int64_t parts) {
    Trial trial;
    trial.output(wideConcat(trial, parts));
    return emit(trial.graph, Stage::loops).size();
  };
  EXPECT_LT(codeFor(kParts), 8 * codeFor(50));
}

} // namespace
} // namespace lamella::test
