// MLIR's parser recurses without a limit, and so does whatever walks what it has parsed.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace lamella {

/// Throws `Error` if the text nests too deep or holds too much, with its aliases written out.
void checkMlirLimits(llvm::StringRef text, const std::string &file);

} // namespace lamella
