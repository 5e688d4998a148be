// Keeping the peak of memory low while a model compiles.
#pragma once

#include "codegen/Codegen.h"
#include "lamella/Plan.h"

#include <mlir/IR/DialectResourceBlobManager.h>

namespace lamella {

/// Gives back what compiling has left in memory: the freed heap, and the pages of LLVM's and MLIR's code,
/// which together are about 100 MB. The next compilation maps that code again, so for a small model it does
/// nothing.
void releaseCompilerMemory(const PlanSummary &plan);

/// Frees each of the module's weights once `@prepare` has read it, so that the weights and their packed forms
/// never all exist at once.
class WeightRelease {
public:
  explicit WeightRelease(const codegen::Function &prepare);

  /// To be called after each step of `@prepare`.
  void afterStep();

private:
  using Blob = mlir::DialectResourceBlobManager::BlobEntry;

  llvm::DenseMap<int64_t, llvm::SmallVector<Blob *>> lastReadBy;
  int64_t step = 0;
  size_t untrimmed = 0;
};

} // namespace lamella
