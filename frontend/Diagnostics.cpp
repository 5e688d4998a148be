#include "frontend/Diagnostics.h"

#include "dialect/Ops.h"

namespace lamella {

Error errorAt(const SourcePosition &position, const llvm::Twine &message) {
  std::string place = position.file;
  if (position.line > 0)
    place += llvm::formatv(":{0}:{1}", position.line, position.column);
  return Error{(place + (place.empty() ? "" : ": ") + "error: " + message).str()};
}

Error errorAt(mlir::Location location, const llvm::Twine &message) {
  return Error{(ir::errorPrefix(location) + message).str()};
}

mlir::Location locationOf(mlir::MLIRContext *context, const SourcePosition &position) {
  if (position.file.empty())
    return mlir::UnknownLoc::get(context);
  return mlir::FileLineColLoc::get(context, position.file, position.line, position.column);
}

ErrorCatcher::ErrorCatcher(mlir::MLIRContext *context)
    : handler(context, [this](mlir::Diagnostic &diagnostic) {
        if (!caught && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
          caught = errorAt(diagnostic.getLocation(), diagnostic.str()).what();
        return mlir::success();
      }) {}

void ErrorCatcher::throwIfFailed(mlir::LogicalResult result) {
  if (failed(result))
    throwCaught();
}

Error ErrorCatcher::takeCaught() {
  return Error(
      std::exchange(caught, std::nullopt).value_or("error: the compiler failed, and gave no reason"));
}

} // namespace lamella
