#pragma once

#include "lamella/Error.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lamella {

/// `f8_e4m3` is the variant with no infinity. A `boolean` is one byte, 0 or 1.
enum class DType : uint8_t { f32, bf16, f16, f8_e5m2, f8_e4m3, s32, s8, u8, s64, boolean };

/// The name in a model file: "f32", "u8", "bool", ...
std::string_view dtypeName(DType dtype);
std::optional<DType> parseDType(std::string_view name);
int64_t dtypeBytes(DType dtype);

/// The dtype of a C++ element type.
template <typename T> consteval DType dtypeFor() {
  if constexpr (std::is_same_v<T, float>)
    return DType::f32;
  else if constexpr (std::is_same_v<T, int32_t>)
    return DType::s32;
  else if constexpr (std::is_same_v<T, int8_t>)
    return DType::s8;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return DType::u8;
  else if constexpr (std::is_same_v<T, int64_t>)
    return DType::s64;
  else {
    static_assert(std::is_same_v<T, bool>, "no dtype has this element type");
    return DType::boolean;
  }
}

/// "[1, 3, 224, 224]"
std::string formatShape(std::span<const int64_t> shape);

/// The bytes of a dense array. Empty if an extent is negative, or if the size overflows.
std::optional<int64_t> arrayBytes(std::span<const int64_t> shape, DType dtype);

/// A dense, row-major array. Copies share their storage, as pointers do; `clone` copies the values.
///
/// Whatever takes a shape throws `Error` if it is negative or too large, or disagrees with the values given.
class Tensor {
public:
  /// An f32 tensor of shape [0].
  Tensor() = default;

  /// Owns new storage, filled with zeros.
  explicit Tensor(std::vector<int64_t> shape, DType dtype = DType::f32);

  /// Owns a copy of `values`.
  template <typename T = float> static Tensor of(std::vector<int64_t> shape, const std::vector<T> &values) {
    return copyOf(std::move(shape), dtypeFor<T>(), std::as_bytes(std::span(values)));
  }
  static Tensor copyOf(std::vector<int64_t> shape, DType dtype, std::span<const std::byte> bytes);

  /// Refers to the caller's memory, which must outlive every copy of the tensor unless `owner` keeps it.
  static Tensor borrow(std::vector<int64_t> shape, DType dtype, void *data,
                       const std::shared_ptr<const void> &owner = nullptr);
  template <typename T> static Tensor borrow(std::vector<int64_t> shape, T *data) {
    return borrow(std::move(shape), dtypeFor<T>(), data);
  }

  const std::vector<int64_t> &shape() const { return extents; }
  DType dtype() const { return elementType; }
  int64_t rank() const { return std::ssize(extents); }
  /// The number of elements.
  int64_t count() const { return elements; }
  int64_t bytes() const { return elements * dtypeBytes(elementType); }
  void *data() const { return storage.get(); }

  /// The elements. Throws `Error` if they are not of type `T`.
  template <typename T = float> std::span<T> values() const {
    expect(dtypeFor<std::remove_const_t<T>>());
    return {static_cast<T *>(data()), static_cast<size_t>(elements)};
  }

  /// Element `index` in row-major order, whatever the dtype.
  double get(int64_t index) const;
  /// Stores the nearest value of the dtype, ties to even. Integers saturate, and take NaN as 0.
  void set(int64_t index, double value) const;

  Tensor clone() const;

private:
  void expect(DType dtype) const;
  void expectIndex(int64_t index) const;

  std::vector<int64_t> extents{0};
  DType elementType = DType::f32;
  int64_t elements = 0;
  std::shared_ptr<void> storage;
};

/// Tensors by name.
using TensorMap = std::map<std::string, Tensor, std::less<>>;

} // namespace lamella
