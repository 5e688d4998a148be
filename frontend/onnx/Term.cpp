#include "frontend/onnx/Term.h"

#include "dialect/Limits.h"

#include <llvm/ADT/Sequence.h>

namespace lamella::onnx {

Term::Term(Value value)
    : state(std::make_shared<State>(State{.type = &elementType(value.dtype()), .extents = value.extents()})) {
  state->value = std::move(value);
}

Term::Term(Graph &graph, Array array, std::string name)
    : state(std::make_shared<State>(State{array.type, array.shape, &graph, std::move(name)})) {
  if (rank() > ir::kMaxRank)
    fail("expected a rank of at most {0}, found {1}", ir::kMaxRank, rank());
  state->array = std::move(array);
}

Term::Term(Graph &graph, Tensor weight, std::string name)
    : state(std::make_shared<State>(
          State{&elementType(weight.dtype()), weight.shape(), &graph, std::move(name)})) {
  state->weight = std::move(weight);
}

std::optional<Array> Term::constant() const { return weight() ? Array::of(*weight()) : state->array; }

Value Term::value() const {
  if (!state)
    return {};
  if (!state->value && array() && count() == 1 && array()->values[0].isOpen()) {
    const auto [numerator, denominator] = array()->values[0].fraction();
    const Value whole = state->graph->size(numerator);
    state->value =
        reshape(cast(denominator == 1 ? whole : whole / double(denominator), type().dtype), extents());
  }
  if (!state->value)
    state->value = state->graph->constant(weight() ? *weight() : array()->toTensor(), state->name);
  return state->value;
}

std::vector<const Array *> arraysOf(ArrayRef<Term> terms) {
  std::vector<const Array *> arrays;
  for (const Term &term : terms) {
    if (!term.array())
      return {};
    arrays.push_back(term.array());
  }
  return arrays;
}

Term reshaped(const Term &input, const Extents &extents) {
  if (extents == input.extents())
    return input;
  if (!extents.isFixed() || !input.extents().isFixed())
    return reshape(input.value(), extents);
  const Shape shape = extents.fixed();
  if (product(shape) != input.count())
    fail("expected a shape for the {0} values of {1}, found {2}", input.count(), formatShape(input.shape()),
         formatShape(shape));
  if (const Array *array = input.array())
    return input.sibling({array->type, shape, array->values});
  if (const Tensor *weight = input.weight()) {
    Tensor view = Tensor::borrow(shape, weight->dtype(), weight->data(), std::make_shared<Tensor>(*weight));
    return {*input.state->graph, view, input.state->name};
  }
  return reshape(input.value(), shape);
}

Term broadcasted(const Term &input, const Extents &shape) {
  if (shape == input.extents())
    return input;
  if (auto folded =
          input.array() && shape.isFixed() ? host::broadcast(*input.array(), shape.fixed()) : std::nullopt)
    return input.sibling(std::move(*folded));
  return broadcast(input.value(), shape);
}

Term transposed(const Term &input, const Shape &perm) {
  if (auto folded = input.array() ? host::transpose(*input.array(), perm) : std::nullopt)
    return input.sibling(std::move(*folded));
  return transpose(input.value(), perm);
}

Term sliced(const Term &input, int64_t axis, const Extent &first, const Extent &count, int64_t step) {
  if (count == input.extents()[axis] && step == 1)
    return input;
  if (step > 0 && (!first.isFixed() || !count.isFixed()))
    return slice(input.value(), {axis, first, first + (count - 1) * step + 1, step});
  const int64_t start = first.fixed(), size = count.fixed();
  if (input.array() && size <= Array::kMaxCount) {
    Shape indices;
    for (int64_t position : llvm::seq(size))
      indices.push_back(start + position * step);
    if (auto folded = host::gather(*input.array(), axis, indices))
      return input.sibling(std::move(*folded));
  }
  if (size <= 1)
    return slice(input.value(), {.axis = axis, .start = size * start, .stop = size * (start + 1)});
  // A stop of -1 would count from the end.
  int64_t stop = start + (size - 1) * step + (step > 0 ? 1 : -1);
  return slice(input.value(), {axis, start, stop < 0 ? std::nullopt : std::optional<Extent>(stop), step});
}

Term gathered(const Term &input, int64_t axis, const Shape &indices) {
  // Evenly spaced indices are a slice, which is a view and needs no table.
  int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  auto isUneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step != 0 && std::ranges::adjacent_find(indices, isUneven) == indices.end())
    return sliced(input, axis, indices.empty() ? 0 : indices[0], std::ssize(indices), step);
  if (auto folded = input.array() ? host::gather(*input.array(), axis, indices) : std::nullopt)
    return input.sibling(std::move(*folded));
  return gather(input.value(), axis, indices);
}

Term joined(ArrayRef<Term> inputs, int64_t axis) {
  if (inputs.size() == 1)
    return inputs[0];
  if (auto arrays = arraysOf(inputs); !arrays.empty())
    if (auto folded = host::concat(arrays, axis))
      return inputs[0].sibling(std::move(*folded));
  std::vector<Value> values;
  for (const Term &input : inputs)
    values.push_back(input.value());
  return concat(values, axis);
}

Term converted(const Term &input, const ElementType &type) {
  if (input.array())
    return input.sibling(host::cast(*input.array(), type));
  if (!type.isNative && !type.isFloat)
    fail("expected a type that Lamella computes in, found {0}", type.name);
  if (type.dtype == input.type().dtype)
    return input;
  if (type.dtype == DType::boolean)
    return logicalNot(equal(input.value(), 0));
  return cast(input.type().isFloat && !type.isFloat ? trunc(input.value()) : input.value(), type.dtype);
}

Term mapped(StringRef function, ArrayRef<Term> operands, const ElementType &type) {
  if (auto arrays = arraysOf(operands); !arrays.empty())
    if (auto folded = host::map(function, arrays, type))
      return operands[0].sibling(std::move(*folded));
  std::vector<Operand> values;
  for (const Term &operand : operands)
    values.emplace_back(operand.value());
  if (!type.isFloat && (function == "div" || function == "pow"))
    return converted(map(function, values, {.dtype = DType::f32}), type);
  return map(function, values, {.dtype = type.dtype});
}

} // namespace lamella::onnx
