#include "tools/common/Progress.h"
#include "tools/lamella/Commands.h"

namespace lamella::cli {
namespace {

Graph loadFor(const Request &request, const TensorMap &arrays) {
  LoadOptions options = request.load;
  for (const auto &[name, tensor] : arrays)
    options.arrayShapes[name] = tensor.shape();
  showProgress("reading the model", 0, 1);
  Graph graph = loadGraph(request.model, options);
  eraseProgress();
  return graph;
}

} // namespace

LoadedModel::LoadedModel(const Request &request)
    : path(request.model), given(readArrays(request)), loaded(loadFor(request, given)) {
  fitArrays(request, loaded.inputs(), given);
}

TensorMap LoadedModel::inputs(bool random) const { return completed(path, loaded.inputs(), given, random); }

} // namespace lamella::cli
