// The part of a graph that some tensors need.
#pragma once

#include "frontend/onnx/File.h"

#include <llvm/ADT/StringSet.h>

namespace lamella::onnx {

struct Selection {
  /// In the file's order, but that a node always follows its producers.
  std::vector<proto::NodeProto *> nodes;
  /// The tensors that are wanted, or that those nodes read.
  llvm::StringSet<> tensors;
};

/// The nodes that `wanted` depends on, short of the tensors that are `given`. Fails on a cycle.
Selection select(proto::GraphProto &graph, ArrayRef<std::string> wanted, const llvm::StringSet<> &given = {});

/// Fails if the table lacks the op of any of `nodes`, and lists them all. A branch that is never taken may
/// hold any op, so branches count only once the model is refused anyway.
void expectSupported(ArrayRef<proto::NodeProto *> nodes);

/// Exporters need not name their nodes. An unnamed one goes by its first output.
const std::string &nameOf(const proto::NodeProto &node);

} // namespace lamella::onnx
