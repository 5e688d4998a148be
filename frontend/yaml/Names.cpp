#include "frontend/yaml/Names.h"

#include "frontend/GraphState.h"
#include "frontend/Suggestions.h"

namespace lamella::yaml {

void Names::declare(const std::string &name, const Field &place, llvm::StringRef role) {
  auto [first, isNew] = declared.try_emplace(name, Declaration{role, place.position().line});
  if (!isNew)
    place.fail(llvm::formatv("'{0}' is already the name of {1}, on line {2}", name, first->second.role,
                             first->second.line));
}

bool Names::bind(const std::string &name, const Value &value) {
  return values.try_emplace(name, value).second;
}

Value Names::tensor(const Field &field) {
  const std::string &name = field.name();
  auto weight = weights.find(name);
  if (auto other = declared.find(name); other != declared.end() && weight != weights.end())
    field.fail(llvm::formatv("'{0}' names both a stored weight and {1}, on line {2}", name,
                             other->second.role, other->second.line));
  if (Value known = values.lookup(name))
    return known;
  if (weight != weights.end())
    return values[name] = graph.constant(weight->second, name);

  std::vector<llvm::StringRef> known(declared.keys().begin(), declared.keys().end());
  llvm::append_range(known, llvm::make_first_range(weights));
  llvm::sort(known);
  field.fail("no input, weight or node is named '" + name + "'" + suggestion(name, known));
}

Operand Names::operand(const Field &field) {
  std::optional<double> number = field.number();
  if (!number)
    return tensor(field);
  if (!isDeclared(field.name()) && !weights.contains(field.name()))
    return *number;
  if (!field.isQuoted())
    field.fail(
        llvm::formatv("{0} is both a number and a tensor's name; quote it to mean the tensor, or write "
                      "the number another way",
                      field.name()));
  return tensor(field);
}

Extent Names::extent(const Field &field) const {
  if (!field.isScalar() || field.number())
    return field.integer();
  if (auto named = dimensions.find(field.name()); named != dimensions.end())
    return detail::GraphState::of(graph).resolved(named->second);
  field.failExpecting("a whole number, or a dimension that an input names,");
}

} // namespace lamella::yaml
