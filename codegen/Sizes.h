// What a function with open dimensions works out at each call.
#pragma once

#include "codegen/Emitter.h"

#include <map>

namespace lamella::codegen {

/// Makes the emitter's extents those of a call. `sizes` points to an i64 for each of the function's
/// dimensions, of which none is 0.
void bindSizes(Emitter &emitter, mlir::func::FuncOp function, Value sizes);

/// Holds where none of those sizes is 0.
Condition isNotEmpty(Emitter &emitter, mlir::func::FuncOp function, Value sizes);

/// Stretches the workspace to a call's sizes.
///
/// Each offset at which a buffer starts or ends at the typical sizes is an edge. At a call the edges keep
/// their order, and each moves just far enough for the buffers that end there. Buffers that were apart
/// therefore stay apart, whatever their lifetimes.
class WorkspaceEdges {
public:
  explicit WorkspaceEdges(mlir::func::FuncOp function);

  /// The number of the edge at a buffer's offset.
  int64_t numberAt(int64_t offset) const;
  /// The edge after the last, where scratch starts.
  int64_t top() const { return std::ssize(edges); }
  /// An array with the offset of each edge, and of the top.
  Value emit(Emitter &emitter) const;

private:
  struct Buffer {
    int64_t start;
    Extent bytes;
    bool operator==(const Buffer &) const = default;
  };
  std::vector<int64_t> edges;
  std::map<int64_t, std::vector<Buffer>> ending;
};

/// Adds the function's `abi::Measure` to `module`.
void emitMeasure(mlir::ModuleOp module, llvm::StringRef name, mlir::func::FuncOp function);

} // namespace lamella::codegen
