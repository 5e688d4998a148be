// Attention is rewritten as grouped convs around a softmax in groups, which no other model produces.
#include "tests/support/RandomLayers.h"

#include <cmath>

namespace lamella::test {
namespace {

/// Two samples of `heads` heads. The mask is added to the scores.
void checkAttention(Trial &trial, int64_t heads, int64_t queries, int64_t keys, const Array &mask) {
  const int64_t depth = trial.pick({8, 20, 32});
  Term q = trial.input(trial.data({2, heads, queries, depth}));
  Term k = trial.input(trial.data({2, heads, keys, depth}));
  Term v = trial.input(trial.data({2, heads, keys, trial.pick({7, 16, 24})}));
  Term scores = map("div", {matmul(q, transpose(k, {0, 1, 3, 2})), trial.constant(Array(4.0))});
  trial.output(matmul(softmax(map("add", {scores, trial.input(mask)}), {3}), v));
  trial.check();
}

RANDOM_TEST(RandomAttention, 6) {
  const int64_t heads = trial.between(1, 4), queries = trial.between(1, 40), keys = trial.between(1, 50);
  const Index mask = trial.pick<Index>({{keys}, {queries, keys}, {2, 1, 1, keys}, {heads, queries, keys}});
  checkAttention(trial, heads, queries, keys, trial.data(mask));
}

using Attention = TrialTest;

TEST_F(Attention, IgnoresKeysThatACausalMaskHides) {
  auto causal = [](const Index &at) { return at[1] > at[0] ? -HUGE_VAL : 0.0; };
  checkAttention(trial, 3, 21, 21, Array::generate({21, 21}, causal));
}

// The scores outgrow L2, and each head's keys end in the middle of a vector.
TEST_F(Attention, RunsInStripsOfQueries) { checkAttention(trial, 3, 260, 203, trial.data({203})); }

} // namespace
} // namespace lamella::test
