// The evaluator of shape arithmetic: small tensors whose values are known while a model is imported.
//
// A function gives nothing where its result would be too large, or its operands do not fit together. The
// caller then turns to the graph builder, which computes the one and explains the other.
#pragma once

#include "frontend/onnx/Scalar.h"

namespace lamella::onnx {

struct Array {
  /// Enough for a table of indices along any axis.
  static constexpr int64_t kMaxCount = 1 << 16;

  const ElementType *type;
  Shape shape;
  /// In row-major order.
  std::vector<Scalar> values;

  static Array scalar(const Scalar &value, const ElementType &type) {
    return {&type, {}, {value.convertedTo(type)}};
  }
  static Array list(const Extents &integers);
  static Array of(const Tensor &tensor);
  Tensor toTensor() const;
};

namespace host {

Array cast(Array input, const ElementType &type);
std::optional<Array> broadcast(const Array &input, const Shape &shape);
std::optional<Array> transpose(const Array &input, const Shape &perm);
/// The axis and the indices are in range.
std::optional<Array> gather(const Array &input, int64_t axis, ArrayRef<int64_t> indices);
std::optional<Array> concat(ArrayRef<const Array *> inputs, int64_t axis);

/// An elementwise function by its name in the dialect, or "mod" or "fmod".
std::optional<Array> map(StringRef function, ArrayRef<const Array *> operands, const ElementType &type);

/// Combines `axes`, which keep an extent of 1, by a binary function.
std::optional<Array> reduce(StringRef function, Number initial, const Array &input, ArrayRef<int64_t> axes);

} // namespace host
} // namespace lamella::onnx
