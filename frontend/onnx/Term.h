// A tensor of the model, and the operations that fold where its values are known.
#pragma once

#include "frontend/onnx/Array.h"
#include "lamella/Operations.h"

namespace lamella::onnx {

/// One of three things: an `Array` that shape arithmetic works on, a stored weight, or a value that the graph
/// computes. The first two enter the graph when an operation there first needs them.
class Term {
public:
  /// No tensor: an optional input that is left out.
  Term() = default;
  Term(Value value);
  Term(Graph &graph, Array array, std::string name = {});
  Term(Graph &graph, Tensor weight, std::string name);

  explicit operator bool() const { return state != nullptr; }

  const Extents &extents() const { return state->extents; }
  int64_t rank() const { return std::ssize(extents()); }
  bool isEmpty() const { return llvm::is_contained(extents(), 0); }
  /// These two throw `OpenExtentError` unless the shape is fixed.
  Shape shape() const { return extents().fixed(); }
  int64_t count() const { return product(shape()); }
  const ElementType &type() const { return *state->type; }

  /// Null unless it is that kind of term.
  const Array *array() const { return state->array ? &*state->array : nullptr; }
  const Tensor *weight() const { return state->weight ? &*state->weight : nullptr; }
  /// The values of an array or of a weight.
  std::optional<Array> constant() const;

  /// The tensor in the graph, or no value for no tensor.
  Value value() const;

  /// A term of the same graph. This one must be an array.
  Term sibling(Array array) const { return {*state->graph, std::move(array)}; }

  friend Term reshaped(const Term &input, const Extents &shape);

private:
  struct State {
    const ElementType *type;
    Extents extents;
    Graph *graph = nullptr;
    std::string name;
    std::optional<Array> array;
    std::optional<Tensor> weight;
    Value value;
  };
  std::shared_ptr<State> state;
};

// Each of these gives an array if its operands are arrays, and adds to the graph otherwise. So no arithmetic
// is done on a weight here: the compiler folds it, with the kernels that it would use on live data.
// Axes are in range and not negative.

/// A weight stays a weight, and shares its storage.
Term reshaped(const Term &input, const Extents &shape);
Term broadcasted(const Term &input, const Extents &shape);
Term transposed(const Term &input, const Shape &perm);
/// The positions are in range.
Term sliced(const Term &input, int64_t axis, const Extent &start, const Extent &size, int64_t step = 1);
Term gathered(const Term &input, int64_t axis, const Shape &indices);
Term joined(ArrayRef<Term> inputs, int64_t axis);
/// ONNX's `Cast`, which truncates towards zero.
Term converted(const Term &input, const ElementType &type);
/// An elementwise function by its name in the dialect. An integer result is truncated.
Term mapped(StringRef function, ArrayRef<Term> operands, const ElementType &type);

/// The arrays of all of `terms`, or none if one of them is something else.
std::vector<const Array *> arraysOf(ArrayRef<Term> terms);

} // namespace lamella::onnx
