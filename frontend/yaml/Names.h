// What the names in a model file stand for.
#pragma once

#include "frontend/yaml/Field.h"
#include "lamella/Operations.h"

#include <llvm/ADT/StringMap.h>

namespace lamella::yaml {

class Names {
public:
  Names(Graph graph, TensorMap weights) : graph(std::move(graph)), weights(std::move(weights)) {}

  /// Takes a name for an input or a node, which `bind` then gives its value. `role` is "an input" or "a
  /// node".
  void declare(const Field &entry, llvm::StringRef role) { declare(entry.key(), entry.keyField(), role); }
  /// The same for a name that `place` only implies.
  void declare(const std::string &name, const Field &place, llvm::StringRef role);
  /// Returns false if the name has a value already.
  bool bind(const std::string &name, const Value &value);
  bool isDeclared(llvm::StringRef name) const { return declared.contains(name); }

  /// A stored weight enters the graph when it is first named.
  Value tensor(const Field &field);
  /// A tensor or a number.
  Operand operand(const Field &field);

  /// A number, or a named dimension.
  Extent extent(const Field &field) const;
  std::map<std::string, Extent> dimensions;

private:
  struct Declaration {
    llvm::StringRef role;
    unsigned line;
  };

  Graph graph;
  TensorMap weights;
  llvm::StringMap<Declaration> declared;
  llvm::StringMap<Value> values;
};

} // namespace lamella::yaml
