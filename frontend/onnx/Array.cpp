#include "frontend/onnx/Array.h"

#include "dialect/Constraints.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamella::onnx {
namespace {

using Arguments = std::array<Number, 3>;
using Formula = Number (*)(Arguments);

Formula findFormula(StringRef function) {
  static const llvm::StringMap<Formula> formulas = {
      {"add", [](Arguments x) { return x[0] + x[1]; }},
      {"sub", [](Arguments x) { return x[0] - x[1]; }},
      {"mul", [](Arguments x) { return x[0] * x[1]; }},
      {"div", [](Arguments x) { return x[0] / x[1]; }},
      {"pow", [](Arguments x) { return std::pow(x[0], x[1]); }},
      {"mod", [](Arguments x) { return x[0] - x[1] * std::floor(x[0] / x[1]); }},
      {"fmod", [](Arguments x) { return std::fmod(x[0], x[1]); }},
      {"min", [](Arguments x) { return std::isnan(x[1]) ? x[1] : std::min(x[0], x[1]); }},
      {"max", [](Arguments x) { return std::isnan(x[1]) ? x[1] : std::max(x[0], x[1]); }},
      {"neg", [](Arguments x) { return -x[0]; }},
      {"abs", [](Arguments x) { return std::abs(x[0]); }},
      {"sign", [](Arguments x) -> Number { return x[0] > 0 ? 1 : (x[0] < 0 ? -1 : x[0]); }},
      {"sqrt", [](Arguments x) { return std::sqrt(x[0]); }},
      {"reciprocal", [](Arguments x) { return 1 / x[0]; }},
      {"floor", [](Arguments x) { return std::floor(x[0]); }},
      {"ceil", [](Arguments x) { return std::ceil(x[0]); }},
      {"round", [](Arguments x) { return std::nearbyint(x[0]); }},
      {"equal", [](Arguments x) -> Number { return x[0] == x[1]; }},
      {"less", [](Arguments x) -> Number { return x[0] < x[1]; }},
      {"less_equal", [](Arguments x) -> Number { return x[0] <= x[1]; }},
      {"not", [](Arguments x) -> Number { return x[0] == 0; }},
      {"and", [](Arguments x) -> Number { return x[0] != 0 && x[1] != 0; }},
      {"or", [](Arguments x) -> Number { return x[0] != 0 || x[1] != 0; }},
      {"xor", [](Arguments x) -> Number { return (x[0] != 0) != (x[1] != 0); }},
      {"where", [](Arguments x) { return x[0] != 0 ? x[1] : x[2]; }},
  };
  return formulas.lookup(function);
}

Scalar apply(StringRef function, Formula formula, ArrayRef<Scalar> operands) {
  if (llvm::any_of(operands, std::mem_fn(&Scalar::isOpen)))
    return Scalar::apply(function, operands);
  Arguments arguments{};
  llvm::copy(operands.take_front(arguments.size()), arguments.begin());
  return formula(arguments);
}

bool isSmall(const Shape &shape) {
  // Extents of 0 aside, so that no loop over an empty array's other axes is long.
  Shape nonzero = shape;
  std::erase(nonzero, 0);
  return product(nonzero) <= Array::kMaxCount;
}

/// Row-major strides beside a tensor of `rank`. They are 0 on the axes that broadcast.
Shape stridesOf(const Shape &shape, size_t rank) {
  Shape strides(rank);
  int64_t stride = 1;
  for (auto [extent, slot] : llvm::zip(llvm::reverse(shape), llvm::reverse(strides))) {
    slot = extent == 1 ? 0 : stride;
    stride *= extent;
  }
  return strides;
}

/// Where element `index` of `shape` lies, under `strides`.
int64_t offsetOf(int64_t index, const Shape &shape, const Shape &strides) {
  int64_t offset = 0;
  for (auto [extent, stride] : llvm::reverse(llvm::zip_equal(shape, strides))) {
    offset += index % extent * stride;
    index /= extent;
  }
  return offset;
}

std::optional<Array> strided(const Array &input, const Shape &shape, const Shape &strides) {
  if (!isSmall(shape))
    return std::nullopt;
  Array result{input.type, shape};
  for (int64_t index : llvm::seq(product(shape)))
    result.values.push_back(input.values[offsetOf(index, shape, strides)]);
  return result;
}

} // namespace

Array Array::list(const Extents &integers) {
  Array array{&elementType(DType::s64), {std::ssize(integers)}};
  for (const Extent &integer : integers)
    array.values.push_back(Scalar::of(integer));
  return array;
}

Array Array::of(const Tensor &tensor) {
  Array array{&elementType(tensor.dtype()), tensor.shape()};
  for (int64_t index : llvm::seq(tensor.count()))
    array.values.push_back(
        array.type->read(static_cast<const char *>(tensor.data()) + index * array.type->bytes));
  return array;
}

Tensor Array::toTensor() const {
  Tensor tensor(shape, type->dtype);
  for (int64_t index : llvm::seq(tensor.count())) {
    if (tensor.dtype() == DType::s64)
      tensor.values<int64_t>()[index] = static_cast<int64_t>(elementType(DType::s64).convert(values[index]));
    else
      tensor.set(index, static_cast<double>(values[index]));
  }
  return tensor;
}

namespace host {

Array cast(Array input, const ElementType &type) {
  input.type = &type;
  for (Scalar &value : input.values)
    value = value.convertedTo(type);
  return input;
}

std::optional<Array> broadcast(const Array &input, const Shape &shape) {
  if (ir::broadcastShapes(input.shape, shape) != Extents(shape))
    return std::nullopt;
  return strided(input, shape, stridesOf(input.shape, shape.size()));
}

std::optional<Array> transpose(const Array &input, const Shape &perm) {
  if (!std::ranges::is_permutation(perm, llvm::to_vector(llvm::seq(std::ssize(input.shape)))))
    return std::nullopt;
  Shape shape, strides, inputStrides = stridesOf(input.shape, perm.size());
  for (int64_t axis : perm) {
    shape.push_back(input.shape[axis]);
    strides.push_back(inputStrides[axis]);
  }
  return strided(input, shape, strides);
}

std::optional<Array> gather(const Array &input, int64_t axis, ArrayRef<int64_t> indices) {
  Array result{input.type, input.shape};
  result.shape[axis] = std::ssize(indices);
  if (!isSmall(result.shape))
    return std::nullopt;
  int64_t inner = product(ArrayRef(input.shape).drop_front(axis + 1));
  for (int64_t outer : llvm::seq(product(ArrayRef(input.shape).take_front(axis))))
    for (int64_t index : indices)
      llvm::append_range(result.values,
                         ArrayRef(input.values).slice((outer * input.shape[axis] + index) * inner, inner));
  return result;
}

std::optional<Array> concat(ArrayRef<const Array *> inputs, int64_t axis) {
  Array result{inputs[0]->type, inputs[0]->shape};
  result.shape[axis] = 0;
  for (const Array *input : inputs) {
    Shape expected = result.shape;
    if (input->shape.size() != expected.size())
      return std::nullopt;
    expected[axis] = input->shape[axis];
    result.shape[axis] += input->shape[axis];
    if (input->shape != expected || !isSmall(result.shape))
      return std::nullopt;
  }
  for (int64_t outer : llvm::seq(product(ArrayRef(result.shape).take_front(axis))))
    for (const Array *input : inputs) {
      int64_t run = product(ArrayRef(input->shape).drop_front(axis));
      llvm::append_range(result.values, ArrayRef(input->values).slice(outer * run, run));
    }
  return cast(std::move(result), *inputs[0]->type);
}

std::optional<Array> map(StringRef function, ArrayRef<const Array *> operands, const ElementType &type) {
  Formula formula = findFormula(function);
  std::optional<Extents> common = Extents();
  for (const Array *operand : operands)
    common = common ? ir::broadcastShapes(*common, operand->shape) : std::nullopt;
  const std::optional<Shape> shape = common ? std::optional(common->fixed()) : std::nullopt;
  if (!formula || !shape || !isSmall(*shape))
    return std::nullopt;

  std::vector<Shape> strides;
  for (const Array *operand : operands)
    strides.push_back(stridesOf(operand->shape, shape->size()));
  Array result{&type, *shape};
  for (int64_t index : llvm::seq(product(*shape))) {
    llvm::SmallVector<Scalar, 3> arguments;
    for (auto [operand, stride] : llvm::zip(operands, strides))
      arguments.push_back(operand->values[offsetOf(index, *shape, stride)]);
    const Scalar value = apply(function, formula, arguments);
    if (!type.isFloat && !value.isOpen() && !std::isfinite(static_cast<Number>(value)))
      fail("expected an integer from {0}({1}, {2}), found no finite value", function,
           static_cast<double>(arguments.front()), static_cast<double>(arguments.back()));
    result.values.push_back(value.convertedTo(type));
  }
  return result;
}

std::optional<Array> reduce(StringRef function, Number initial, const Array &input, ArrayRef<int64_t> axes) {
  Array result{input.type, input.shape};
  for (int64_t axis : axes)
    result.shape[axis] = 1;
  Formula formula = findFormula(function);
  if (!formula || !isSmall(result.shape))
    return std::nullopt;
  result.values.assign(product(result.shape), initial);
  Shape strides = stridesOf(result.shape, result.shape.size());
  for (int64_t index : llvm::seq(std::ssize(input.values))) {
    Scalar &total = result.values[offsetOf(index, input.shape, strides)];
    total = apply(function, formula, {total, input.values[index]});
  }
  return cast(std::move(result), *input.type);
}

} // namespace host
} // namespace lamella::onnx
