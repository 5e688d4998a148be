// Where the imported part of a model begins and ends, as the file and the user's options together decide.
#pragma once

#include "frontend/onnx/Selection.h"
#include "lamella/Load.h"

namespace lamella::onnx {

class Boundary {
public:
  /// Fails if an option names a tensor that it cannot apply to.
  Boundary(proto::GraphProto &model, const LoadOptions &options);

  const Selection &selection() const { return selected; }
  ArrayRef<std::string> inputs() const { return inputNames; }
  ArrayRef<std::string> outputs() const { return outputNames; }

  /// The names of the inputs' open dimensions.
  std::vector<std::string> dimensionNames() const;

  /// Adds one of `inputs()` to the graph.
  Term addInput(Graph &graph, const std::string &name) const;
  /// One of the options' `constants`, in the type and the shape that the model has for it.
  Term constant(Graph &graph, const std::string &name) const;

private:
  void checkTensorNames() const;
  void findInputs();
  const proto::TypeProto::Tensor &declaration(StringRef name) const;
  Extents shapeOfInput(Graph &graph, const std::string &name) const;
  /// Empty for an axis that is fixed.
  std::string dimensionName(const std::string &input, int axis) const;

  const proto::GraphProto &model;
  const LoadOptions &options;
  llvm::StringMap<proto::TypeProto::Tensor> declarations;
  Selection selected;
  std::vector<std::string> inputNames, outputNames;
};

} // namespace lamella::onnx
