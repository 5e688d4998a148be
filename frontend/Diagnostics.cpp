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
  SourcePosition position;
  if (auto place = location->findInstanceOf<mlir::FileLineColLoc>())
    position = {place.getFilename().str(), place.getLine(), place.getColumn()};
  llvm::SmallVector<llvm::StringRef> names = ir::nodeNames(location);
  if (names.empty())
    return errorAt(position, message);
  return errorAt(position,
                 (names.size() == 1 ? "node '" : "nodes '") + llvm::join(names, "', '") + "': " + message);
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

void ErrorCatcher::throwCaught() {
  throw Error(std::exchange(caught, std::nullopt).value_or("error: the compiler failed, and gave no reason"));
}

} // namespace lamella
