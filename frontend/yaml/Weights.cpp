#include "frontend/yaml/Weights.h"

#include "dialect/Limits.h"
#include "lamella/TensorFiles.h"
#include "runtime/Random.h"

#include <cmath>

namespace lamella::yaml {
namespace {

/// For a bias or a scale, which has no fan-in.
constexpr double kVectorDeviation = 0.1;

std::vector<int64_t> readShape(const Field &field) {
  std::vector<int64_t> shape;
  for (const Field &extent : field.items())
    shape.push_back(extent.integer());
  if (std::ssize(shape) > ir::kMaxRank)
    field.fail(llvm::formatv("expected a rank of at most {0}, found {1}", ir::kMaxRank, shape.size()));
  if (!arrayBytes(shape, DType::s64))
    field.fail("shape " + formatShape(shape) + " is negative or too large");
  return shape;
}

int64_t countOf(std::span<const int64_t> shape) { return arrayBytes(shape, DType::u8).value_or(INT64_MAX); }

/// The shape that nested lists have if each is like the first at its depth.
std::vector<int64_t> nestedShape(const Field &values) {
  std::vector<int64_t> shape;
  for (std::vector<Field> level{values}; !level.empty() && level.front().isList();) {
    if (std::ssize(shape) == ir::kMaxRank)
      values.fail(llvm::formatv("values may nest {0} deep", ir::kMaxRank));
    level = level.front().items();
    shape.push_back(std::ssize(level));
  }
  return shape;
}

void flatten(const Field &values, std::span<const int64_t> shape, std::vector<double> &numbers) {
  if (shape.empty()) {
    numbers.push_back(values.real());
    return;
  }
  std::vector<Field> items = values.items();
  if (!values.isList() || std::ssize(items) != shape.front())
    values.failExpecting(llvm::formatv("a list of {0}, like the first,", shape.front()));
  for (const Field &item : items)
    flatten(item, shape.subspan(1), numbers);
}

Tensor listedTensor(const Field &weight, const Field &values, DType dtype) {
  std::vector<int64_t> shape = nestedShape(values);
  std::vector<double> numbers;
  flatten(values, shape, numbers);
  if (std::optional<Field> declared = weight.find("shape"))
    shape = readShape(*declared);
  if (countOf(shape) != std::ssize(numbers))
    values.fail(llvm::formatv("expected {0} values for shape {1}, found {2}", countOf(shape),
                              formatShape(shape), numbers.size()));
  Tensor tensor(shape, dtype);
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, numbers[i]);
  return tensor;
}

/// Before any is filled, which takes seconds near the limit.
void checkFilledElements(const std::vector<Field> &weights) {
  int64_t budget = kMaxFilledElements;
  for (const Field &weight : weights) {
    if (!weight.find("fill"))
      continue;
    const std::vector<int64_t> shape = readShape(weight.require("shape"));
    if (countOf(shape) > budget)
      weight.failAtKey(llvm::formatv("with shape {0}, the filled weights pass their limit of {1} elements",
                                     formatShape(shape), kMaxFilledElements));
    budget -= countOf(shape);
  }
}

Tensor filledTensor(const Field &weight, const Field &fill, DType dtype) {
  const std::vector<int64_t> shape = readShape(weight.require("shape"));
  Tensor tensor(shape, dtype);

  std::optional<double> value = fill.number();
  if (!value) {
    enum class Fill : uint8_t { zeros, ones, random };
    auto word = fill.choice<Fill>({"zeros", "ones", "random"});
    if (word == Fill::random) {
      // 1/sqrt(fan-in) keeps the activations of a deep network near 1.
      auto fanIn = static_cast<double>(shape.size() > 1 ? countOf(std::span(shape).subspan(1)) : 0);
      fillRandom(tensor, weight.key(), fanIn > 0 ? 1 / std::sqrt(fanIn) : kVectorDeviation);
      return tensor;
    }
    value = word == Fill::ones ? 1 : 0;
  }
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, *value);
  return tensor;
}

} // namespace

TensorMap readWeights(const Field &weights, const std::filesystem::path &folder) {
  if (weights.isScalar())
    return readSafetensors(folder / weights.name());
  if (!weights.isMapping())
    weights.failExpecting("a file's name or a mapping");

  std::vector<Field> declared = weights.entries();
  for (Field &weight : declared) {
    weight = weight.about("weight '" + weight.key() + "'");
    weight.allowOnly({"shape", "dtype", "fill", "values"});
    if (weight.find("values").has_value() == weight.find("fill").has_value())
      weight.failAtKey("expected either 'values', or a 'shape' and a 'fill'");
  }
  checkFilledElements(declared);

  TensorMap tensors;
  for (const Field &weight : declared) {
    std::optional<Field> values = weight.find("values"), fill = weight.find("fill"),
                         named = weight.find("dtype");
    DType dtype = named ? named->dtype() : DType::f32;
    tensors[weight.key()] =
        values ? listedTensor(weight, *values, dtype) : filledTensor(weight, *fill, dtype);
  }
  return tensors;
}

} // namespace lamella::yaml
