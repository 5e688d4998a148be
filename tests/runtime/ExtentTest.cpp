#include <lamella/Extent.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace lamella {
namespace {

const Extent kH = Extent::dimension("H", 64), kW = Extent::dimension("W", 48);

TEST(Extent, ProvesWhatHoldsAtEverySize) {
  EXPECT_EQ(floorDiv(floorDiv(kH + 1, 2) + 1, 2), ceilDiv(kH, 4));
  EXPECT_EQ(floorDiv(6 * kH + 5, 2), 3 * kH + 2);
  EXPECT_EQ(floorDiv(8 * (kH + 2) * (kW - 3), 2 * (kW - 3)), 4 * kH + 8);
  EXPECT_EQ(min(kH, kH + 1), kH);
  EXPECT_EQ(max(kH, 1), kH);
  EXPECT_EQ(max(kH, 8 * floorDiv(kH, 8)), kH);
  EXPECT_EQ(min(kH, kW), min(kW, kH));
  EXPECT_TRUE((kH * kW - kW * kH).isFixed());
}

TEST(Extent, ProvesNothingFromTheTypicalSize) {
  EXPECT_NE(kH, 64);
  EXPECT_NE(2 * floorDiv(kH, 2), kH);
  EXPECT_NE(min(kH, kW), kW);
  EXPECT_THROW(kH.fixed(), OpenExtentError);
}

TEST(Extent, PrintsAsArithmetic) {
  EXPECT_EQ((2 * floorDiv(kH + 1, 2) - 3).str(), "2 * ((H + 1) / 2) - 3");
  EXPECT_EQ(Extents({0, kH * kW, max(kH, 4)}).str(), "[0, H * W, max(H, 4)]");
}

TEST(Extent, Saturates) {
  EXPECT_EQ(Extent(INT64_MAX) * 2 + 1, INT64_MAX);
  EXPECT_EQ((kH * kH * kH - kW).highest(), INT64_MAX);
}

TEST(Extent, KeepsTheValueAndTheBoundsOfRandomFormulas) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int trial = 0; trial < 2000; ++trial) {
    const auto h = int64_t(random() % 40 + 1), w = int64_t(random() % 40 + 1);
    std::vector<std::pair<Extent, int64_t>> known{{kH, h}, {kW, w}, {1, 1}, {2, 2}, {3, 3}, {-4, -4}};
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = known[known.size() - 1 - random() % 6];
      const auto [b, y] = known[random() % known.size()];
      const auto quotient = int64_t(std::floor(double(x) / double(std::max<int64_t>(y, 1))));
      const std::array<std::pair<Extent, int64_t>, 6> results{{{a + b, x + y},
                                                               {a - b, x - y},
                                                               {a * 3, x * 3},
                                                               {floorDiv(a, max(b, 1)), quotient},
                                                               {min(a, b), std::min(x, y)},
                                                               {max(a, b), std::max(x, y)}}};
      const auto &[formula, value] = known.emplace_back(results[random() % results.size()]);
      ASSERT_EQ(formula.with({{"H", h}, {"W", w}}).fixed(), value) << formula.str();
      ASSERT_TRUE(formula.lowest() <= value && value <= formula.highest()) << formula.str();
    }
  }
}

} // namespace
} // namespace lamella
