#include "tests/onnx/OnnxModel.h"

#include <cstdlib>
#include <numeric>

namespace lamella::test {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

int codeOf(DType dtype) {
  static const std::map<DType, int> codes = {
      {DType::f32, TensorProto::FLOAT},   {DType::f16, TensorProto::FLOAT16},
      {DType::s64, TensorProto::INT64},   {DType::s32, TensorProto::INT32},
      {DType::s8, TensorProto::INT8},     {DType::u8, TensorProto::UINT8},
      {DType::boolean, TensorProto::BOOL}};
  return codes.at(dtype);
}

struct AttributeWriter {
  AttributeProto &attribute;

  void operator()(int value) const {
    attribute.set_type(AttributeProto::INT);
    attribute.set_i(value);
  }
  void operator()(double value) const {
    attribute.set_type(AttributeProto::FLOAT);
    attribute.set_f(static_cast<float>(value));
  }
  void operator()(const std::string &value) const {
    attribute.set_type(AttributeProto::STRING);
    attribute.set_s(value);
  }
  void operator()(const Shape &values) const {
    attribute.set_type(AttributeProto::INTS);
    attribute.mutable_ints()->Assign(values.begin(), values.end());
  }
  void operator()(const ::onnx::GraphProto &graph) const {
    attribute.set_type(AttributeProto::GRAPH);
    *attribute.mutable_g() = graph;
  }
};

std::vector<double> valuesOf(const Tensor &tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t index = 0; index < tensor.count(); ++index)
    values[index] = tensor.get(index);
  return values;
}

} // namespace

OnnxModel::OnnxModel(int opset) {
  proto.set_ir_version(8);
  proto.add_opset_import()->set_version(opset);
  std::string pattern = testing::TempDir() + "lamella-onnx-XXXXXX";
  folder = mkdtemp(pattern.data());
}

OnnxModel::~OnnxModel() { std::filesystem::remove_all(folder); }

std::string OnnxModel::input(const std::string &name, const Tensor &data) {
  auto *declared = graph().add_input();
  declared->set_name(name);
  auto *type = declared->mutable_type()->mutable_tensor_type();
  type->set_elem_type(codeOf(data.dtype()));
  auto *shape = type->mutable_shape();
  for (int64_t extent : data.shape())
    shape->add_dim()->set_dim_value(extent);
  feeds[name] = data;
  return name;
}

void OnnxModel::nameDimension(int input, int axis, const std::string &name) {
  auto *type = graph().mutable_input(input)->mutable_type()->mutable_tensor_type();
  type->mutable_shape()->mutable_dim(axis)->set_dim_param(name);
}

std::string OnnxModel::stored(const Tensor &tensor) {
  TensorProto *initializer = graph().add_initializer();
  initializer->set_name("stored" + std::to_string(graph().initializer_size()));
  initializer->set_data_type(codeOf(tensor.dtype()));
  initializer->mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  initializer->set_raw_data(tensor.data(), tensor.bytes());
  return initializer->name();
}

Names OnnxModel::node(const std::string &op, const Names &inputs, const Attributes &attributes, int outputs) {
  auto *added = graph().add_node();
  added->set_op_type(op);
  added->set_name(op + "_" + std::to_string(graph().node_size()));
  added->mutable_input()->Assign(inputs.begin(), inputs.end());
  for (int index = 0; index < outputs; ++index)
    added->add_output(added->name() + ":" + std::to_string(index));
  for (const auto &[name, value] : attributes) {
    AttributeProto *attribute = added->add_attribute();
    attribute->set_name(name);
    std::visit(AttributeWriter{*attribute}, value);
  }
  return {added->output().begin(), added->output().end()};
}

std::string OnnxModel::node(const std::string &op, const Names &inputs, const Attributes &attributes) {
  return node(op, inputs, attributes, 1)[0];
}

std::filesystem::path OnnxModel::save() {
  writeFile(folder / "model.onnx", proto.SerializeAsString());
  return folder / "model.onnx";
}

Tensor OnnxModel::run(const std::string &name) {
  graph().clear_output();
  output(name);
  return load().compile().run(feeds).at(name);
}

std::string OnnxModel::errorFor(const std::string &name) {
  graph().clear_output();
  output(name);
  return errorOf(save(), options);
}

std::string errorOf(const std::filesystem::path &path, const LoadOptions &options) {
  try {
    loadGraph(path, options);
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

Tensor counting(const Shape &shape) {
  Tensor tensor(shape);
  std::iota(tensor.values().begin(), tensor.values().end(), 0.0F);
  return tensor;
}

testing::Matcher<Tensor> Holds(const Shape &shape, const std::vector<double> &values, double tolerance) {
  return testing::AllOf(
      testing::Property("shape", &Tensor::shape, shape),
      testing::ResultOf(valuesOf, testing::Pointwise(testing::DoubleNear(tolerance), values)));
}

} // namespace lamella::test

void lamella::PrintTo(const Tensor &tensor, std::ostream *stream) {
  *stream << dtypeName(tensor.dtype()) << formatShape(tensor.shape()) << " "
          << testing::PrintToString(test::valuesOf(tensor));
}
