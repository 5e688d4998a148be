#include <lamella/Tensor.h>

#include <bit>
#include <cmath>

#include <gmock/gmock.h>

namespace lamella {
namespace {

using testing::ElementsAre;

double roundedTo(DType dtype, double value) {
  Tensor tensor({}, dtype);
  tensor.set(0, value);
  return tensor.get(0);
}

TEST(Tensor, CopiesShareStorageAndClonesDoNot) {
  Tensor original({2});
  Tensor copy = original, clone = original.clone();
  original.values()[1] = 5;
  EXPECT_THAT(copy.values(), ElementsAre(0, 5));
  copy = {};
  EXPECT_THAT(original.values(), ElementsAre(0, 5));
  EXPECT_THAT(clone.values(), ElementsAre(0, 0));
}

TEST(Tensor, KeepsTheOwnerOfBorrowedMemoryAlive) {
  auto owner = std::make_shared<float>(3);
  std::weak_ptr<float> watch = owner;
  Tensor tensor = Tensor::borrow({}, DType::f32, owner.get(), owner);
  owner.reset();
  EXPECT_EQ(tensor.get(0), 3);
  tensor = {};
  EXPECT_TRUE(watch.expired());
}

TEST(Tensor, RefusesMistakes) {
  EXPECT_THROW(Tensor({-1}), Error);
  EXPECT_THROW(Tensor({0, int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_THROW(Tensor::of({3}, {1, 2}), Error);
  EXPECT_THROW(Tensor::borrow({3}, DType::f32, nullptr), Error);
  EXPECT_THROW(Tensor({3}).values<int32_t>(), Error);
  EXPECT_THROW(Tensor({3}).get(3), Error);
}

TEST(Tensor, NamesEachDType) {
  for (const char *name : {"f32", "bf16", "f16", "f8_e5m2", "f8_e4m3", "s32", "s8", "u8", "s64", "bool"})
    EXPECT_EQ(dtypeName(parseDType(name).value_or(DType::f32)), name);
  EXPECT_EQ(parseDType("f64"), std::nullopt);
}

TEST(Tensor, RoundsIntegersToEvenAndSaturates) {
  EXPECT_EQ(roundedTo(DType::s8, 2.5), 2);
  EXPECT_EQ(roundedTo(DType::s8, -1000), -128);
  EXPECT_EQ(roundedTo(DType::u8, 1000), 255);
  EXPECT_EQ(roundedTo(DType::s32, NAN), 0);
  EXPECT_EQ(roundedTo(DType::s64, INFINITY), 0x1p63);
}

TEST(Tensor, KnowsTheEndsOfEachNarrowFloat) {
  EXPECT_EQ(roundedTo(DType::f16, 65519), 65504);
  EXPECT_EQ(roundedTo(DType::f16, 65520), INFINITY);
  EXPECT_EQ(roundedTo(DType::f16, 5e-8), 0x1p-24);
  EXPECT_EQ(roundedTo(DType::f8_e5m2, -60000), -57344);
  EXPECT_EQ(roundedTo(DType::f8_e4m3, 464), 448);
  EXPECT_EQ(roundedTo(DType::f8_e4m3, 0.002), 0x1p-9);
  EXPECT_TRUE(std::isnan(roundedTo(DType::f8_e4m3, 465)));
  EXPECT_TRUE(std::isnan(roundedTo(DType::bf16, NAN)));
}

TEST(Tensor, ReadsEveryBf16AsTheTopOfAnF32AndRoundsEachTieToEven) {
  for (uint16_t bits = 0; bits < 0x7f7f; ++bits) {
    double value = std::bit_cast<float>(uint32_t(bits) << 16),
           next = std::bit_cast<float>(uint32_t(bits + 1) << 16);
    ASSERT_EQ(Tensor::borrow({}, DType::bf16, &bits).get(0), value);
    ASSERT_EQ(roundedTo(DType::bf16, -value), -value);
    ASSERT_EQ(roundedTo(DType::bf16, (value + next) / 2), bits % 2 ? next : value);
  }
}

} // namespace
} // namespace lamella
