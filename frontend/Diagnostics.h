// The one format of every error: `FILE:LINE:COL: error: node 'x': ...`.
#pragma once

#include "lamella/Graph.h"

#include <mlir/IR/Diagnostics.h>

namespace lamella {

/// The parts of the position that are unknown are left out.
Error errorAt(const SourcePosition &position, const llvm::Twine &message);
/// Takes the position, and the nodes' names, from `location`.
Error errorAt(mlir::Location location, const llvm::Twine &message);

mlir::Location locationOf(mlir::MLIRContext *context, const SourcePosition &position);

/// Keeps the first error that MLIR reports. MLIR is built without exceptions, so the error is thrown only
/// after its frames have returned.
class ErrorCatcher {
public:
  explicit ErrorCatcher(mlir::MLIRContext *context);

  void throwIfFailed(mlir::LogicalResult result);
  template <typename T> T orThrow(mlir::FailureOr<T> result) {
    throwIfFailed(result);
    return std::move(*result);
  }
  [[noreturn]] void throwCaught() { throw takeCaught(); }
  Error takeCaught();

private:
  std::optional<std::string> caught;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace lamella
