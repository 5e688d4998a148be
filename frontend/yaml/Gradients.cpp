#include "frontend/yaml/Gradients.h"

#include "frontend/GraphState.h"
#include "lamella/Gradients.h"

#include <llvm/ADT/StringSet.h>

namespace lamella::yaml {

Gradients::Gradients(const Field &model, Graph &graph, Names &names)
    : graph(graph), names(names), list(model.find("gradients")), loss(model.find("loss")),
      wanted(list ? list->items() : std::vector<Field>()) {
  if (loss && wanted.empty())
    loss->failAtKey("expected 'gradients' beside 'loss', to list the tensors whose gradients are wanted");
  llvm::StringSet<> seen;
  for (const Field &name : wanted)
    if (!seen.insert(name.name()).second)
      name.fail("'" + name.name() + "' is listed twice in 'gradients'");
}

std::vector<std::string> Gradients::results() const {
  std::vector<std::string> all;
  if (loss)
    for (const Field &name : wanted)
      all.push_back(kGradientPrefix + name.name());
  return all;
}

std::vector<Field> Gradients::operands() const {
  if (!loss)
    return {};
  std::vector<Field> all = wanted;
  all.push_back(*loss);
  return all;
}

void Gradients::declare() {
  const std::vector<std::string> made = results();
  for (auto [result, name] : llvm::zip(made, wanted))
    names.declare(result, name, "a gradient");
  const llvm::StringSet<> own(llvm::from_range, made);
  for (const Field &operand : operands())
    if (own.contains(operand.name()))
      operand.fail("expected an input, a weight or a node, found the gradient '" + operand.name() + "'");
}

Value Gradients::tensor(const Field &name) {
  Value value = names.tensor(name);
  if (!llvm::isa<mlir::FloatType>(ir::dtypeOf(detail::GraphState::unwrap(value))))
    name.fail(llvm::formatv("expected a float tensor, since only those have gradients, but '{0}' is {1}",
                            name.name(), dtypeName(value.dtype())));
  return value;
}

void Gradients::bindToLoss() {
  if (!loss)
    return;
  std::vector<Value> inputs;
  for (const Field &name : wanted)
    inputs.push_back(tensor(name));
  const Graph::Scope scope(graph, loss->name(), loss->position());
  for (const auto &[name, gradient] : llvm::zip_equal(results(), gradients(tensor(*loss), inputs)))
    names.bind(name, gradient);
}

void Gradients::addPorts(const NamedValues &outputs) {
  if (loss || wanted.empty())
    return;
  NamedValues inputs;
  for (const Field &name : wanted)
    inputs.emplace_back(name.name(), tensor(name));
  const Graph::Scope scope(graph, "", list->keyPosition());
  addGradientPorts(graph, outputs, inputs);
}

} // namespace lamella::yaml
