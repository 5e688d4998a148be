// Compiling ahead of time, for any CPU that Lamella knows. `Model::load` runs the result.
#pragma once

#include "lamella/Graph.h"

namespace lamella {

/// Writes the code and the packed weights as a shared library (`.so`) or an object (`.o`), and a C header
/// beside it. Its symbols start with `name`, which is by default the file's.
///
/// Throws `Error` if the header would replace a file that Lamella did not write.
void writeLibrary(const Graph &graph, const std::filesystem::path &path, const CompileOptions &options = {},
                  const std::string &name = {});

/// The planned kernels, their loops in MLIR, those in LLVM IR, and the machine code.
enum class Stage : uint8_t { mlir, loops, llvm, assembly };

/// The model at one stage of compiling, without its weights.
std::string emit(const Graph &graph, Stage stage, const CompileOptions &options = {});

} // namespace lamella
