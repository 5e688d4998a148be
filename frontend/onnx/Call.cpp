#include "frontend/onnx/Call.h"

#include "frontend/onnx/File.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

namespace lamella::onnx {

using Attribute = proto::AttributeProto;

int64_t Call::opset() const { return file.opset(); }
int64_t Call::outputCount() const { return node.output_size(); }

const Term &Call::term(size_t input) const {
  if (!has(input))
    fail("expected input {0} of {1}, found none", input + 1, node.op_type());
  return inputs[input];
}

ArrayRef<Term> Call::terms() const {
  for (size_t input : llvm::seq(std::max<size_t>(inputs.size(), 1)))
    term(input);
  return inputs;
}

Array Call::constant(size_t input) const {
  std::optional<Array> array = term(input).constant();
  if (!array)
    fail("expected a constant as input {0} of {1}, found '{2}', which is computed when the model runs; "
         "--constant NAME=VALUE fixes a tensor's value",
         input + 1, node.op_type(), node.input(static_cast<int>(input)));
  return std::move(*array);
}

Number Call::scalar(size_t input) const {
  if (term(input).count() != 1)
    fail("expected one value as input {0} of {1}, found the shape {2}", input + 1, node.op_type(),
         formatShape(term(input).shape()));
  return constant(input).values[0];
}

Extents Call::extents(size_t input) const {
  Array array = constant(input);
  if (array.type->isFloat)
    fail("expected integers as input {0} of {1}, found {2}", input + 1, node.op_type(), array.type->name);
  array = host::cast(std::move(array), elementType(DType::s64));
  return llvm::map_to_vector(array.values, std::mem_fn(&Scalar::extent));
}

Attribute *Call::find(StringRef name) const {
  auto found = llvm::find_if(*node.mutable_attribute(), [&](const Attribute &a) { return a.name() == name; });
  return found == node.mutable_attribute()->end() ? nullptr : &*found;
}

Attribute &Call::attribute(StringRef name, int type) const {
  Attribute *found = find(name);
  if (!found)
    fail("expected the attribute '{0}' of {1}, found none", name, node.op_type());
  if (found->type() != type)
    fail("expected the attribute '{0}' to be {1}, found {2}", name, Attribute::AttributeType_Name(type),
         Attribute::AttributeType_Name(found->type()));
  return *found;
}

bool Call::has(StringRef name) const { return find(name) != nullptr; }

int64_t Call::integer(StringRef name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, Attribute::INT).i();
}

double Call::real(StringRef name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, Attribute::FLOAT).f();
}

Shape Call::integers(StringRef name, std::optional<Shape> fallback) const {
  if (fallback && !has(name))
    return std::move(*fallback);
  const auto &items = attribute(name, Attribute::INTS).ints();
  return {items.begin(), items.end()};
}

std::vector<double> Call::reals(StringRef name) const {
  const auto &items = attribute(name, Attribute::FLOATS).floats();
  return {items.begin(), items.end()};
}

Term Call::tensor(StringRef name) const {
  return file.take(*attribute(name, Attribute::TENSOR).mutable_t(), node.output(0), graph);
}

Results Call::branch(StringRef name) const {
  return importBranch(*attribute(name, Attribute::GRAPH).mutable_g());
}

size_t Call::choose(StringRef name, ArrayRef<StringRef> words) const {
  if (!has(name))
    return 0;
  const std::string &word = attribute(name, Attribute::STRING).s();
  const auto *found = llvm::find(words, word);
  if (found == words.end())
    fail("expected one of {0} as '{1}', found '{2}'", llvm::join(words, ", "), name, word);
  return found - words.begin();
}

std::optional<Shape> Call::integersFrom(StringRef name, size_t input) const {
  if (has(input))
    return integers(input);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

int64_t checkedAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail("expected an axis of a tensor of rank {0}, found {1}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Shape checkedAxes(Shape axes, int64_t rank) {
  llvm::DenseSet<int64_t> seen;
  for (int64_t &axis : axes) {
    axis = checkedAxis(axis, rank);
    if (!seen.insert(axis).second)
      fail("expected each axis once, found axis {0} twice", axis);
  }
  return axes;
}

Shape axesBetween(int64_t first, int64_t end) {
  auto axes = llvm::seq(first, std::max(first, end));
  return {axes.begin(), axes.end()};
}

void expectRank(const Term &term, int64_t least, int64_t most) {
  if (term.rank() < least || term.rank() > most)
    fail("expected a tensor of rank {0}{1}, found the shape {2}", term.rank() < least ? least : most,
         least == most ? "" : (term.rank() < least ? " or more" : " or less"), term.extents().str());
}

void expectLength(StringRef what, size_t found, size_t expected) {
  if (found != expected)
    fail("expected {0} values in '{1}', found {2}", expected, what, found);
}

} // namespace lamella::onnx
