#include "tools/common/Progress.h"
#include "tools/lamella/Commands.h"

namespace lamella::cli {
namespace {

Graph loadFor(const Request &request, const TensorMap &arrays, bool isCalledOnce) {
  LoadOptions options = request.load;
  options.arraysAreTypical = !isCalledOnce;
  for (const auto &[name, tensor] : arrays)
    options.arrayShapes[name] = tensor.shape();
  showProgress("reading the model", 0, 1);
  Graph graph = loadGraph(request.model, options);
  eraseProgress();
  return graph;
}

} // namespace

LoadedModel::LoadedModel(const Request &request, bool isCalledOnce)
    : path(request.model), given(readArrays(request)), loaded(loadFor(request, given, isCalledOnce)) {
  fitArrays(request, loaded.inputs(), given);
}

} // namespace lamella::cli
