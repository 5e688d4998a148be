// From planned kernels to machine code. Nothing here makes a decision.
#pragma once

#include "dialect/Ops.h"

#include <llvm/Support/MemoryBuffer.h>
#include <mlir/IR/BuiltinOps.h>

namespace lamella::codegen {

/// Worker `w` has `bytes` of the workspace to itself, from `offset + w·stride` on.
struct Scratch {
  int64_t bytes = 0, offset = 0, stride = 0;
};

/// One function of a module, as an `abi::Entry`.
struct Function {
  std::string symbol;
  /// That of its `abi::Measure`. Empty if it has no open dimension.
  std::string measureSymbol;
  /// What the table of constants must hold: results of `lamella.constant` and `lamella.prepared`.
  /// `@prepare` reads its constants where they are, so they need no slack after them.
  llvm::SmallVector<mlir::Value> constants;
  /// For each constant, the last step that reads it.
  llvm::SmallVector<int64_t> lastReads;
  /// For each kernel.
  std::vector<Scratch> scratch;
  /// The part of the workspace that tensors take, and the most scratch that any step gives a worker.
  int64_t sharedBytes = 0, scratchBytes = 0;
  int64_t widestStep = 1;

  int64_t workspaceBytes(int64_t workers) const;
};

/// A function in the `scf`, `vector` and `llvm` dialects, in parts that compile independently.
struct Loops {
  llvm::SmallVector<mlir::ModuleOp> modules() const {
    return llvm::map_to_vector(parts, [](const auto &part) { return *part; });
  }

  Function function;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> parts;
};

/// Loads the dialects that generated code is written in.
void loadDialects(mlir::MLIRContext &context);

/// Every kernel in `function` must be planned, packed and placed. Equal kernels share their code.
/// Every symbol starts with `prefix`. Any number of workers may run it, but `workers` waste least workspace.
Loops generateLoops(mlir::func::FuncOp function, int64_t workers, llvm::StringRef prefix = "lamella");

using Objects = std::vector<std::unique_ptr<llvm::MemoryBuffer>>;

/// Compiles each part to a position-independent object file, on every core. The parts are used up.
/// `report` hears on this thread how many are done.
mlir::FailureOr<Objects> compileToObjects(llvm::ArrayRef<mlir::ModuleOp> parts,
                                          llvm::function_ref<void(int64_t)> report);

enum class Listing : uint8_t { LlvmIr, Assembly };

/// All the parts, which must share a target, as one text. They are used up.
mlir::FailureOr<std::string> compileToText(llvm::ArrayRef<mlir::ModuleOp> parts, Listing listing);

} // namespace lamella::codegen
