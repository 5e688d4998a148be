// ONNX models for tests, built in memory and saved in a folder of their own.
#pragma once

#include <lamella/Lamella.h>

#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <variant>

namespace lamella::test {

using Shape = std::vector<int64_t>;
using Floats = std::vector<float>;
using Names = std::vector<std::string>;
using Attribute = std::variant<int, double, std::string, Shape, ::onnx::GraphProto>;
using Attributes = std::map<std::string, Attribute>;

class OnnxModel {
public:
  explicit OnnxModel(int opset = 20);
  ~OnnxModel();
  OnnxModel(const OnnxModel &) = delete;
  OnnxModel &operator=(const OnnxModel &) = delete;

  // Each of these returns the tensor's name.
  /// An input, with the data that `run` gives it.
  std::string input(const std::string &name, const Tensor &data);
  std::string stored(const Tensor &tensor);
  std::string integers(const Shape &values) {
    return stored(Tensor::of<int64_t>({std::ssize(values)}, values));
  }
  std::string floats(const Floats &values) { return stored(Tensor::of({std::ssize(values)}, values)); }
  std::string number(float value) { return stored(Tensor::of({}, Floats{value})); }
  /// The node is named after its op, as "Relu_1", and its output "Relu_1:0".
  std::string node(const std::string &op, const Names &inputs, const Attributes &attributes = {});
  Names node(const std::string &op, const Names &inputs, const Attributes &attributes, int outputs);
  void output(const std::string &name) { graph().add_output()->set_name(name); }

  ::onnx::GraphProto &graph() { return *proto.mutable_graph(); }
  /// Turns one of an input's extents into a name.
  void nameDimension(int input, int axis, const std::string &name);

  std::filesystem::path save();
  Graph load() { return loadGraph(save(), options); }
  /// Makes `name` the one output, and computes it.
  Tensor run(const std::string &name);
  /// The message with which loading fails, once `name` is the one output.
  std::string errorFor(const std::string &name);

  ::onnx::ModelProto proto;
  LoadOptions options;
  TensorMap feeds;
  std::filesystem::path folder;
};

/// The message with which loading fails.
std::string errorOf(const std::filesystem::path &path, const LoadOptions &options = {});

/// 0, 1, 2, ...
Tensor counting(const Shape &shape);

/// Matches a tensor of any dtype.
testing::Matcher<Tensor> Holds(const Shape &shape, const std::vector<double> &values, double tolerance = 0);

} // namespace lamella::test

namespace lamella {
void PrintTo(const Tensor &tensor, std::ostream *stream);
} // namespace lamella
