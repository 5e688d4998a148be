#pragma once

namespace lamella {

/// Gives back what compiling has left in memory: the freed heap, and the pages of LLVM's and MLIR's code,
/// which together are about 100 MB. The next compilation maps that code again, so this is for models that are
/// large.
void releaseCompilerMemory();

} // namespace lamella
