#include "tools/common/Arrays.h"

#include "lamella/TensorFiles.h"
#include "runtime/Files.h"
#include "runtime/Random.h"
#include "tools/common/Text.h"

#include <algorithm>
#include <cmath>
#include <iostream>

namespace lamella::cli {
namespace {

/// NumPy lacks bf16 and f8, so their values arrive as f32.
Tensor narrowed(const Tensor &array, DType dtype) {
  if (array.dtype() != DType::f32 || !storedTypeOf(dtype).numpy.empty())
    return array;
  Tensor result(array.shape(), dtype);
  for (int64_t i = 0; i < array.count(); ++i)
    result.set(i, array.get(i));
  return result;
}

/// The array's values, leaving out the lanes past the last channel of a blocked layout.
void forEachValue(const Port &port, const Tensor &array, const std::function<void(double)> &visit) {
  bool isBlocked = port.storedShape.size() > port.shape.size() && port.layout.starts_with("nC");
  int64_t lanes = isBlocked ? port.storedShape.back() : 1;
  for (int64_t i = 0; i < array.count(); ++i) {
    if (isBlocked) {
      int64_t blocks = port.storedShape[1], perBlock = array.count() / port.storedShape[0] / blocks;
      if (i / perBlock % blocks * lanes + i % lanes >= port.shape[1])
        continue;
    }
    visit(array.get(i));
  }
}

void printSummary(const Port &port, const Tensor &array) {
  double low = NAN, high = NAN;
  int64_t nans = 0;
  forEachValue(port, array, [&](double value) {
    nans += std::isnan(value) ? 1 : 0;
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  });
  std::cout << printable(port.name) << ": " << dtypeName(port.dtype) << ' ' << formatShape(port.shape);
  if (!port.layout.empty())
    std::cout << " in " << port.layout;
  if (!std::isnan(low))
    std::cout << ", from " << low << " to " << high;
  if (nans > 0)
    std::cout << ", with " << counted(nans, "NaN");
  std::cout << '\n';
}

void checkArray(const fs::path &model, const Port &port, const TensorMap &arrays) {
  if (auto array = arrays.find(port.name); array != arrays.end())
    if (std::optional<std::string> fault = mismatch(port, array->second))
      failAt(model, *fault);
}

} // namespace

TensorMap readArrays(const RunRequest &request) {
  TensorMap arrays;
  for (const fs::path &file : request.tensorFiles)
    for (auto &[name, tensor] : readSafetensors(file))
      if (!arrays.emplace(name, tensor).second)
        failAt(file, "an earlier file also has a tensor named '" + name + "'");
  for (const auto &[name, file] : request.arrayFiles)
    arrays[name] = readNpy(file);
  return arrays;
}

void fitArrays(const RunRequest &request, const std::vector<Port> &inputs, TensorMap &arrays) {
  for (const auto &[name, file] : request.arrayFiles) {
    auto port = std::ranges::find(inputs, name, &Port::name);
    if (port == inputs.end())
      failAt(request.model, "the model has no input '" + name + "'; it has " + joined(inputs, &Port::name));
    arrays[name] = narrowed(arrays[name], port->dtype);
  }
  for (const Port &port : inputs)
    if (port.extents.empty())
      checkArray(request.model, port, arrays);
}

Model sizedFor(const fs::path &path, const Model &model, const TensorMap &arrays) {
  Model sized = model.fittedTo(arrays);
  for (const Port &port : sized.inputs())
    checkArray(path, port, arrays);
  return sized;
}

TensorMap completed(const fs::path &model, const std::vector<Port> &inputs, const TensorMap &given,
                    bool random) {
  TensorMap arrays = given;
  for (const Port &port : inputs) {
    if (arrays.contains(port.name))
      continue;
    if (!random)
      failAt(model,
             "input '" + port.name + "' is not given; " +
                 (given.empty() ? "use --inputs FILE.safetensors, --input NAME=FILE.npy or --random-inputs"
                                : "found only " + joined(given, &TensorMap::value_type::first)));
    arrays[port.name] = Tensor(port.storedShape, port.dtype);
    fillRandom(arrays[port.name], port.name, 1);
  }
  return arrays;
}

void checkOutputFile(const fs::path &file, const std::vector<Port> &outputs) {
  if (file.extension() == ".npy" && outputs.size() > 1)
    failAt(file, "a .npy file holds one array, but the model's outputs are " + joined(outputs, &Port::name) +
                     "; write a .safetensors file");
}

void writeResults(const fs::path &file, const std::vector<Port> &outputs, const TensorMap &results) {
  if (file.extension() == ".npy")
    writeNpy(file, results.begin()->second);
  else if (!file.empty())
    writeSafetensors(file, results);
  else
    for (const Port &port : outputs)
      printSummary(port, results.at(port.name));
}

} // namespace lamella::cli
