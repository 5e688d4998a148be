// Models in files.
#pragma once

#include "lamella/Graph.h"

#include <filesystem>

namespace lamella {

/// A named dimension takes its size from the first of these that gives one.
struct LoadOptions {
  std::map<std::string, int64_t> dims;
  /// The shapes of the arrays that the model will be called with, by input name.
  std::map<std::string, std::vector<int64_t>> arrayShapes;
  std::map<std::string, int64_t> typical;

  // For ONNX models. Each name is a tensor's.
  /// The shapes of inputs, in place of what the file and the options above say.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Values that inputs, or any other tensors, are fixed to. Each is converted to the model's dtype, and a
  /// flat list or a single number fills the model's shape.
  TensorMap constants;
  /// Tensors that become inputs, and tensors that become the only outputs. What lies outside is left out.
  std::vector<std::string> from, to;
  /// Adds an output `grad.<name>` for each of these tensors, and an input `grad.<output>` for each output.
  std::vector<std::string> gradients;
};

/// Reads a model in the format that the file's extension names. Throws `Error` if it is faulty.
Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options = {});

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
