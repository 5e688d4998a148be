// A model's `gradients` and `loss`.
#pragma once

#include "frontend/Readers.h"
#include "frontend/yaml/Names.h"

namespace lamella::yaml {

class Gradients {
public:
  Gradients(const Field &model, Graph &graph, Names &names);

  // With a loss, the gradients are like one node with several results. Without, these four do nothing.
  void declare();
  std::vector<std::string> results() const;
  std::vector<Field> operands() const;
  void bindToLoss();

  /// Without a loss, the gradients are inputs and outputs of the model.
  void addPorts(const NamedValues &outputs);

private:
  Value tensor(const Field &name);

  Graph &graph;
  Names &names;
  const std::optional<Field> list, loss;
  std::vector<Field> wanted;
};

} // namespace lamella::yaml
