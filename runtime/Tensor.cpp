#include "lamella/Tensor.h"

#include "runtime/Memory.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace lamella {
namespace {

struct DTypeInfo {
  std::string_view name;
  int64_t bytes;
};

// In the order of `DType`.
constexpr std::array<DTypeInfo, 10> kDTypes{{{"f32", 4},
                                             {"bf16", 2},
                                             {"f16", 2},
                                             {"f8_e5m2", 1},
                                             {"f8_e4m3", 1},
                                             {"s32", 4},
                                             {"s8", 1},
                                             {"u8", 1},
                                             {"s64", 8},
                                             {"bool", 1}}};

/// A binary float of at most 16 bits: a sign, an exponent and a fraction.
struct NarrowFloat {
  int exponentBits, fractionBits;
  /// Without one, the top exponent holds ordinary numbers, and only a magnitude of all ones is NaN.
  bool hasInfinity;

  int signBit() const { return 1 << (exponentBits + fractionBits); }
  int nan() const { return signBit() - 1; }
  /// The magnitude after that of the largest number.
  int overflow() const { return hasInfinity ? signBit() - (1 << fractionBits) : nan(); }
  /// The exponent of the smallest normal number, which the subnormal ones share.
  int minExponent() const { return 2 - (1 << (exponentBits - 1)); }

  double decode(int bits) const {
    int magnitude = bits & nan();
    int binade = std::max((magnitude >> fractionBits) - 1, 0);
    double value = std::ldexp(magnitude - (binade << fractionBits), minExponent() + binade - fractionBits);
    if (magnitude >= overflow())
      value = hasInfinity && magnitude == overflow() ? INFINITY : NAN;
    return bits & signBit() ? -value : value;
  }

  int encode(double value) const {
    int sign = std::signbit(value) ? signBit() : 0;
    if (!std::isfinite(value))
      return sign | (std::isnan(value) ? nan() : overflow());
    // A significand that rounds up to the next power of two carries into the exponent by itself.
    int exponent = std::max(std::ilogb(value), minExponent());
    int significand = int(std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
    return sign | std::min(((exponent - minExponent()) << fractionBits) + significand, overflow());
  }
};

constexpr NarrowFloat kBF16{8, 7, true}, kF16{5, 10, true}, kE5M2{5, 2, true}, kE4M3{4, 3, false};

// Borrowed memory need not be aligned.
template <typename T> T load(const void *data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char *>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T> void store(void *data, int64_t index, T value) {
  std::memcpy(static_cast<char *>(data) + index * sizeof(T), &value, sizeof(T));
}

template <typename T> T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (value >= double(Limits::max()))
    return Limits::max();
  return std::isnan(value) ? 0 : T(std::nearbyint(std::max(value, double(Limits::min()))));
}

int64_t checkedBytes(std::span<const int64_t> shape, DType dtype) {
  if (std::optional<int64_t> bytes = arrayBytes(shape, dtype))
    return *bytes;
  throw Error("error: the shape " + formatShape(shape) + " is negative or too large");
}

} // namespace

std::string_view dtypeName(DType dtype) { return kDTypes.at(size_t(dtype)).name; }

int64_t dtypeBytes(DType dtype) { return kDTypes.at(size_t(dtype)).bytes; }

std::optional<DType> parseDType(std::string_view name) {
  const auto *found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  return found == kDTypes.end() ? std::nullopt : std::optional(DType(found - kDTypes.begin()));
}

std::string formatShape(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t extent : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

std::optional<int64_t> arrayBytes(std::span<const int64_t> shape, DType dtype) {
  // The other extents of an empty array must not overflow either: its strides are their products.
  int64_t bytes = dtypeBytes(dtype);
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes))
      return std::nullopt;
  return std::ranges::count(shape, 0) ? 0 : bytes;
}

Tensor::Tensor(std::vector<int64_t> shape, DType dtype)
    : extents(std::move(shape)), elementType(dtype),
      elements(checkedBytes(extents, dtype) / dtypeBytes(dtype)), storage(allocate(bytes())) {
  std::memset(data(), 0, bytes());
}

Tensor Tensor::copyOf(std::vector<int64_t> shape, DType dtype, std::span<const std::byte> bytes) {
  if (int64_t expected = checkedBytes(shape, dtype); expected != std::ssize(bytes))
    throw Error("error: the shape " + formatShape(shape) + " expects " +
                std::to_string(expected / dtypeBytes(dtype)) + " values, but was given " +
                std::to_string(bytes.size() / dtypeBytes(dtype)));
  std::shared_ptr<std::byte> memory = allocate(std::ssize(bytes));
  std::ranges::copy(bytes, memory.get());
  return borrow(std::move(shape), dtype, memory.get(), memory);
}

Tensor Tensor::borrow(std::vector<int64_t> shape, DType dtype, void *data,
                      const std::shared_ptr<const void> &owner) {
  Tensor tensor;
  tensor.elements = checkedBytes(shape, dtype) / dtypeBytes(dtype);
  if (!data && tensor.elements > 0)
    throw Error("error: a tensor of shape " + formatShape(shape) + " was given a null pointer");
  tensor.extents = std::move(shape);
  tensor.elementType = dtype;
  tensor.storage = std::shared_ptr<void>(owner, data);
  return tensor;
}

Tensor Tensor::clone() const {
  return copyOf(extents, elementType, {static_cast<const std::byte *>(data()), size_t(bytes())});
}

void Tensor::expect(DType dtype) const {
  if (dtype != elementType)
    throw Error("error: expected a tensor of " + std::string(dtypeName(dtype)) + ", found " +
                std::string(dtypeName(elementType)));
}

void Tensor::expectIndex(int64_t index) const {
  if (index < 0 || index >= elements)
    throw Error("error: a tensor of shape " + formatShape(extents) + " has no element " +
                std::to_string(index));
}

double Tensor::get(int64_t index) const {
  expectIndex(index);
  switch (elementType) {
  case DType::f32:
    return load<float>(data(), index);
  case DType::bf16:
    return kBF16.decode(load<uint16_t>(data(), index));
  case DType::f16:
    return kF16.decode(load<uint16_t>(data(), index));
  case DType::f8_e5m2:
    return kE5M2.decode(load<uint8_t>(data(), index));
  case DType::f8_e4m3:
    return kE4M3.decode(load<uint8_t>(data(), index));
  case DType::s32:
    return load<int32_t>(data(), index);
  case DType::s8:
    return load<int8_t>(data(), index);
  case DType::u8:
    return load<uint8_t>(data(), index);
  case DType::s64:
    return double(load<int64_t>(data(), index));
  case DType::boolean:
    return load<uint8_t>(data(), index) != 0;
  }
  __builtin_unreachable();
}

void Tensor::set(int64_t index, double value) const {
  expectIndex(index);
  switch (elementType) {
  case DType::f32:
    return store(data(), index, float(value));
  case DType::bf16:
    return store<uint16_t>(data(), index, kBF16.encode(value));
  case DType::f16:
    return store<uint16_t>(data(), index, kF16.encode(value));
  case DType::f8_e5m2:
    return store<uint8_t>(data(), index, kE5M2.encode(value));
  case DType::f8_e4m3:
    return store<uint8_t>(data(), index, kE4M3.encode(value));
  case DType::s32:
    return store(data(), index, saturate<int32_t>(value));
  case DType::s8:
    return store(data(), index, saturate<int8_t>(value));
  case DType::u8:
    return store(data(), index, saturate<uint8_t>(value));
  case DType::s64:
    return store(data(), index, saturate<int64_t>(value));
  case DType::boolean:
    return store<uint8_t>(data(), index, value != 0);
  }
}

} // namespace lamella
