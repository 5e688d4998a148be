#include "frontend/Random.h"
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"
#include "tools/lamella/Commands.h"
#include "tools/lamella/Text.h"

#include <algorithm>

namespace lamella::cli {
namespace {

TensorMap readArrays(const Request &request) {
  TensorMap arrays;
  for (const fs::path &file : request.tensorFiles)
    for (auto &[name, tensor] : readSafetensors(file))
      if (!arrays.emplace(name, tensor).second)
        failAt(file, "an earlier file also has a tensor named '" + name + "'");
  for (const auto &[name, file] : request.arrayFiles)
    arrays[name] = readNpy(file);
  return arrays;
}

Graph loadFor(const Request &request, const TensorMap &arrays) {
  LoadOptions options = request.load;
  for (const auto &[name, tensor] : arrays)
    options.arrayShapes[name] = tensor.shape();
  return loadGraph(request.model, options);
}

/// NumPy lacks bf16 and f8, so their values arrive as f32.
Tensor narrowed(const Tensor &array, DType dtype) {
  if (array.dtype() != DType::f32 || !storedTypeOf(dtype).numpy.empty())
    return array;
  Tensor result(array.shape(), dtype);
  for (int64_t i = 0; i < array.count(); ++i)
    result.set(i, array.get(i));
  return result;
}

} // namespace

LoadedModel::LoadedModel(const Request &request)
    : path(request.model), given(readArrays(request)), loaded(loadFor(request, given)) {
  std::vector<Port> ports = loaded.inputs();
  for (const auto &[name, file] : request.arrayFiles) {
    auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end())
      failAt(path, "the model has no input '" + name + "'; it has " + joined(ports, &Port::name));
    given[name] = narrowed(given[name], port->dtype);
  }
  for (const Port &port : ports)
    if (auto array = given.find(port.name); array != given.end())
      if (std::optional<std::string> fault = mismatch(port, array->second))
        failAt(path, *fault);
}

TensorMap LoadedModel::inputs(bool random) const {
  TensorMap arrays = given;
  for (const Port &port : loaded.inputs()) {
    if (arrays.contains(port.name))
      continue;
    if (!random)
      failAt(path,
             "input '" + port.name + "' is not given; " +
                 (given.empty() ? "use --inputs FILE.safetensors, --input NAME=FILE.npy or --random-inputs"
                                : "found only " + joined(given, &TensorMap::value_type::first)));
    arrays[port.name] = Tensor(port.storedShape, port.dtype);
    fillRandom(arrays[port.name], port.name, 1);
  }
  return arrays;
}

} // namespace lamella::cli
