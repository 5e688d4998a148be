// The ops of the YAML format.
#pragma once

#include "frontend/yaml/Names.h"

namespace lamella::yaml {

/// Checks a node's op and keys, and returns the fields in which it may name a tensor.
std::vector<Field> operandsOf(const Field &node);

/// Adds a node that `operandsOf` has passed, and whose operands are all bound, to the graph.
Value buildNode(const Field &node, Names &names);

/// What a group norm that computes its own statistics calls them: `<node>/mean` and `<node>/variance`.
constexpr llvm::StringLiteral kMeanSuffix = "/mean", kVarianceSuffix = "/variance";

} // namespace lamella::yaml
