// Tensors of more than 2³¹ elements. They are bytes, and zero but for a few marks, so an input takes no
// memory.
#include "tests/support/Trial.h"

#include <cstring>
#include <sys/mman.h>

#include <gtest/gtest.h>

namespace lamella::test {
namespace {

using Marks = std::map<Index, int>;

class Bytes {
public:
  explicit Bytes(Index shape)
      : shape(std::move(shape)), count(reference::product(this->shape)),
        data(static_cast<uint8_t *>(mmap(nullptr, count, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (data == MAP_FAILED)
      throw std::bad_alloc();
    madvise(data, count, MADV_HUGEPAGE);
  }
  ~Bytes() { munmap(data, count); }
  Bytes(const Bytes &) = delete;
  Bytes &operator=(const Bytes &) = delete;

  uint8_t &operator[](const Index &at) const { return data[Array(shape, {}).offset(at)]; }
  bool isAllZero() const { return data[0] == 0 && std::memcmp(data, data + 1, count - 1) == 0; }

  const Index shape;
  const int64_t count;
  uint8_t *const data;
};

void check(const Index &shape, const Marks &given,
           const std::function<Value(Graph &, const Value &)> &function, const Marks &expected) {
  Graph graph;
  const Value y = function(graph, graph.input("x", shape, {DType::u8}));
  graph.output("y", y);
  const Bytes input(shape), output(y.shape());
  ASSERT_GT(std::max(input.count, output.count), INT32_MAX);
  for (const auto &[at, value] : given)
    input[at] = value;
  graph.compile().run({input.data}, {output.data});
  for (const auto &[at, value] : expected)
    EXPECT_EQ(std::exchange(output[at], 0), value) << "at " << formatShape(at);
  EXPECT_TRUE(output.isAllZero());
}

constexpr int64_t kLong = (int64_t{1} << 31) + 5, kSide = 32771;

TEST(HugeInput, IsSlicedAlongOneAxis) {
  check({2 * kLong}, {{{3}, 1}, {{kLong}, 2}, {{2 * kLong - 3}, 3}},
        [](Graph &, const Value &x) { return slice(x, {.start = 3, .step = kLong - 3}); },
        {{{0}, 1}, {{1}, 2}, {{2}, 3}});
}

TEST(HugeInput, IsReadAcrossItsRows) {
  check({20, kLong / 8}, {{{0, 1}, 1}, {{9, 2}, 2}, {{19, 0}, 3}},
        [](Graph &, const Value &x) { return transpose(slice(x, {.axis = 1, .stop = 3}), {1, 0}); },
        {{{1, 0}, 1}, {{2, 9}, 2}, {{0, 19}, 3}});
}

TEST(HugeInput, IsReduced) {
  check({2 * kSide, kSide}, {{{0, 0}, 1}, {{kSide, 9}, 2}, {{2 * kSide - 1, kSide - 1}, 4}},
        [](Graph &, const Value &x) { return sum(x); }, {{{}, 7}});
}

TEST(HugeInput, IsFiltered) {
  check({1, 2, kSide, kSide}, {{{0, 0, 0, 0}, 1}, {{0, 1, 32768, 32769}, 2}},
        [](Graph &graph, const Value &x) {
          return conv(x, graph.constant(Tensor::of({1, 2, 1, 2}, {1, 2, 3, 4})), {.stride = 256});
        },
        {{{0, 0, 0, 0}, 1}, {{0, 0, 128, 128}, 8}});
}

struct HugeOutput : testing::Test {
  void SetUp() override {
    if (effort() == 1)
      GTEST_SKIP() << "takes up to 5 GB; set LAMELLA_EFFORT=2";
  }
};

TEST_F(HugeOutput, IsReversedAndScaled) {
  check({kLong}, {{{0}, 1}, {{kLong - 1}, 2}},
        [](Graph &, const Value &x) { return slice(x, {.step = -1}) * 3; }, {{{kLong - 1}, 3}, {{0}, 6}});
}

TEST_F(HugeOutput, IsTransposed) {
  check({2 * kSide, kSide}, {{{1, kSide - 1}, 1}, {{2 * kSide - 1, 2}, 2}},
        [](Graph &, const Value &x) { return transpose(x, {1, 0}); },
        {{{kSide - 1, 1}, 1}, {{2, 2 * kSide - 1}, 2}});
}

TEST_F(HugeOutput, IsConvolvedThroughTheWorkspace) {
  constexpr int64_t kLast = kSide - 1;
  check({1, 2, kSide, kSide}, {{{0, 1, kLast, kLast}, 1}},
        [](Graph &graph, const Value &x) {
          const Value y = conv(x, graph.constant(Tensor::of({2, 2, 1, 1}, {1, 2, 3, 4})));
          return y + slice(y, {.axis = 2, .step = -1});
        },
        {{{0, 0, kLast, kLast}, 2}, {{0, 1, kLast, kLast}, 4}, {{0, 0, 0, kLast}, 2}, {{0, 1, 0, kLast}, 4}});
}

TEST_F(HugeOutput, IsUpsampled) {
  constexpr int64_t kLast = kSide - 1;
  check({1, 1, kSide, kSide}, {{{0, 0, kLast, kLast}, 5}},
        [](Graph &, const Value &x) { return resample(x, {.scale = {2.0, 1.0}}); },
        {{{0, 0, 2 * kLast, kLast}, 5}, {{0, 0, 2 * kLast + 1, kLast}, 5}});
}

} // namespace
} // namespace lamella::test
