// ONNX's element types.
#pragma once

#include "frontend/onnx/Fault.h"

#include <limits>

namespace lamella::onnx {

/// Holds every int64 and every double exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

struct ElementType {
  /// Its number in `TensorProto.DataType`.
  int64_t code;
  StringRef name;
  int64_t bytes;
  /// What a graph holds it as.
  DType dtype;
  /// Whether `dtype` is this very type, and not only the nearest.
  bool isNative;
  bool isFloat;
  Number (*read)(const char *element);
  /// The value that ONNX's `Cast` gives, but that integers saturate.
  Number (*convert)(Number number);
};

/// Fails for strings, complex numbers and the types that are narrower than a byte.
const ElementType &elementType(int64_t code);
const ElementType &elementType(DType dtype);

} // namespace lamella::onnx
