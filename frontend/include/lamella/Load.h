// Models in files.
#pragma once

#include "lamella/Graph.h"

#include <filesystem>
#include <variant>

namespace lamella {

/// A named dimension stays open, and takes its size at each call, unless `dims` or an array fixes it.
struct LoadOptions {
  std::map<std::string, int64_t> dims;
  /// The shapes of the arrays that the model will be called with, by input name.
  ArrayShapes arrayShapes;
  /// The sizes to plan for. A dimension that is named here stays open whatever the arrays say. Any other gets
  /// a usual size that the model can take.
  std::map<std::string, int64_t> typical;
  /// Whether the arrays give typical sizes, and so fix none.
  bool arraysAreTypical = false;

  // For ONNX models. Each name is a tensor's.
  /// The shapes of inputs, in place of what the file and the options above say. An extent of -1 is open,
  /// and is named after its input and its axis, as in "x.2".
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Values that inputs, or any other tensors, are fixed to. Each is converted to the model's dtype, and a
  /// flat list or a single number fills the model's shape.
  TensorMap constants;
  /// Tensors that become inputs, and tensors that become the only outputs. What lies outside is left out.
  std::vector<std::string> from, to;
  /// Adds an output `grad.<name>` for each of these tensors, and an input `grad.<output>` for each output.
  std::vector<std::string> gradients;
  /// What errors call the file, in place of its path.
  std::string label;
};

/// Reads a model in the format that the file's extension names. Throws `Error` if it is faulty.
Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options = {});

/// An input or an output, as an ONNX file declares it.
struct OnnxTensor {
  std::string name;
  /// In ONNX's words: "float", "int64", ... Empty if the file gives none.
  std::string type;
  /// Each extent is unknown, a size, or a name.
  std::vector<std::variant<std::monostate, int64_t, std::string>> shape;
};

struct OnnxDescription {
  /// The inputs leave out stored weights, which older files list among them.
  std::vector<OnnxTensor> inputs, outputs;
  std::string producerName, graphName, domain, description, graphDescription;
  int64_t version = 0;
  std::map<std::string, std::string> metadata;
};

/// What an ONNX file says of itself, whatever ops it has. Throws `Error` if it is faulty.
OnnxDescription describeOnnx(const std::filesystem::path &path);

/// An ONNX op that `loadGraph` takes.
struct OnnxOp {
  std::string_view name;
  /// Those of every opset, with spaces between.
  std::string_view attributes;
  /// Where it does less than the standard allows.
  std::string_view limits;
};

/// Sorted by name.
std::vector<OnnxOp> supportedOnnxOps();

} // namespace lamella
