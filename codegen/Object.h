#pragma once

#include "codegen/Codegen.h"

#include <llvm/IR/Module.h>

namespace lamella::codegen {

/// For the module's triple. A function that names no features gets only what every CPU there has.
std::unique_ptr<llvm::MemoryBuffer> compileToObject(llvm::Module &module);

} // namespace lamella::codegen
