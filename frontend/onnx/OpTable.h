// The ONNX ops that Lamella imports.
#pragma once

#include "frontend/onnx/Call.h"

namespace lamella::onnx {

using OpImporter = std::function<Results(const Call &)>;

struct OpEntry {
  StringRef name;
  size_t maxInputs;
  /// Those of every opset, with spaces between. A node with any other is refused, as it may change the
  /// result.
  StringRef attributes;
  OpImporter import;
  /// For the manual: where the op does less than the standard allows.
  StringRef limits;
};

/// Null if there is no such op.
const OpEntry *findOp(StringRef name);

} // namespace lamella::onnx
