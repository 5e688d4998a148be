#include "lamella/TensorFiles.h"
#include "runtime/Files.h"
#include "tools/lamella/Commands.h"
#include "tools/lamella/Text.h"

#include <cmath>
#include <iostream>

namespace lamella::cli {
namespace {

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
  std::cout << port.name << ": " << dtypeName(port.dtype) << ' ' << formatShape(port.shape);
  if (!port.layout.empty())
    std::cout << " in " << port.layout;
  if (!std::isnan(low))
    std::cout << ", from " << low << " to " << high;
  if (nans > 0)
    std::cout << ", with " << counted(nans, "NaN");
  std::cout << '\n';
}

} // namespace

void run(const Request &request) {
  std::optional<LoadedModel> loaded(request);
  std::vector<Port> outputs = loaded->graph().outputs();
  bool toNpy = request.output.extension() == ".npy";
  if (toNpy && outputs.size() > 1)
    failAt(request.output, "a .npy file holds one array, but the model's outputs are " +
                               joined(outputs, &Port::name) + "; write a .safetensors file");
  TensorMap inputs = loaded->inputs(request.randomInputs);
  Model model = loaded->graph().compile(request.compile);
  loaded.reset(); // frees the unpacked weights before the workspace is allocated
  TensorMap results = model.run(inputs);

  if (toNpy)
    writeNpy(request.output, results.begin()->second);
  else if (!request.output.empty())
    writeSafetensors(request.output, results);
  else
    for (const Port &port : outputs)
      printSummary(port, results.at(port.name));
}

void importModel(const Request &request) {
  std::string text = LoadedModel(request).graph().toMlir();
  if (request.output.empty())
    std::cout << text;
  else
    writeFile(request.output, text);
}

} // namespace lamella::cli
