#include "frontend/onnx/ElementType.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace lamella::onnx {
namespace {

template <typename T> Number read(const char *element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <typename T> Number convert(Number number) {
  if constexpr (std::is_integral_v<T>) {
    if (std::isnan(number))
      return 0;
    number = std::clamp<Number>(number, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }
  return static_cast<T>(number);
}

template <typename T> constexpr ElementType plain(int64_t code, StringRef name, DType dtype, bool isNative) {
  return {code, name, sizeof(T), dtype, isNative, std::is_floating_point_v<T>, read<T>, convert<T>};
}

/// A float that C++ has no type for, with the width of `Bits`.
template <DType dtype, typename Bits> constexpr ElementType narrow(int64_t code, StringRef name) {
  auto read = [](const char *element) -> Number {
    Bits bits;
    std::memcpy(&bits, element, sizeof bits);
    return Tensor::borrow({}, dtype, &bits).get(0);
  };
  auto convert = [](Number number) -> Number {
    Bits bits;
    Tensor element = Tensor::borrow({}, dtype, &bits);
    element.set(0, static_cast<double>(number));
    return element.get(0);
  };
  return {code, name, sizeof(Bits), dtype, true, true, read, convert};
}

constexpr ElementType kTypes[] = {
    plain<float>(1, "float32", DType::f32, true),
    plain<uint8_t>(2, "uint8", DType::u8, true),
    plain<int8_t>(3, "int8", DType::s8, true),
    plain<uint16_t>(4, "uint16", DType::s32, false),
    plain<int16_t>(5, "int16", DType::s32, false),
    plain<int32_t>(6, "int32", DType::s32, true),
    plain<int64_t>(7, "int64", DType::s64, true),
    {9, "bool", 1, DType::boolean, true, false, [](const char *element) -> Number { return *element != 0; },
     [](Number number) -> Number { return number != 0; }},
    narrow<DType::f16, uint16_t>(10, "float16"),
    plain<double>(11, "float64", DType::f32, false),
    plain<uint32_t>(12, "uint32", DType::s64, false),
    plain<uint64_t>(13, "uint64", DType::s64, false),
    narrow<DType::bf16, uint16_t>(16, "bfloat16"),
    narrow<DType::f8_e4m3, uint8_t>(17, "float8e4m3fn"),
    narrow<DType::f8_e5m2, uint8_t>(19, "float8e5m2"),
};

} // namespace

const ElementType &elementType(int64_t code) {
  const auto *found = std::ranges::find(kTypes, code, &ElementType::code);
  if (found == std::end(kTypes))
    fail("expected bool, an integer type of 8 bits or more, or a float type that Lamella has, found ONNX "
         "data type {0}",
         code);
  return *found;
}

const ElementType &elementType(DType dtype) {
  return *std::ranges::find_if(kTypes,
                               [&](const auto &type) { return type.isNative && type.dtype == dtype; });
}

} // namespace lamella::onnx
