// From a graph to a model. A dimension that cannot stay open is fixed, and compiled again for each size.
#pragma once

#include "frontend/Compiler.h"
#include "frontend/GraphState.h"
#include "runtime/ModelState.h"

namespace lamella::detail {

struct PlannedGraph {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Its summary says which dimensions have been fixed, and why.
  Planned planned;
};

PlannedGraph planGraph(GraphState &state, const CompilerOptions &options);

/// For what cannot compile again later. Throws an error that asks for a size, unless all are open.
void expectOpen(GraphState &state, const std::vector<Dimension> &dimensions);

/// The first compilation, and the others where there are any.
std::pair<std::shared_ptr<const Compiled>, std::shared_ptr<Specialisations>>
compileGraph(GraphState &state, const CompilerOptions &options, Weights weights);

} // namespace lamella::detail
