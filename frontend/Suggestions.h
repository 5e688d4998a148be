#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <string>

namespace lamella {

/// The end of a message about an unknown word: "; did you mean 'stride'?" where one of `known` is close or is
/// Lamella's word for it, and otherwise a list of them, if they are few.
std::string suggestion(llvm::StringRef word, llvm::ArrayRef<llvm::StringRef> known);

} // namespace lamella
