#include "fuzz/Mutate.h"

#include <cstring>
#include <functional>

#include <onnx/onnx_pb.h>

namespace lamella::fuzz {
namespace {

using Edits = std::vector<std::function<void(int64_t)>>;

template <typename List> void addElements(List &list, Edits &edits) {
  for (auto &element : list)
    edits.emplace_back([&element](int64_t number) { element = typename List::value_type(number); });
  edits.emplace_back([&list](int64_t number) { list.Add(typename List::value_type(number)); });
}

template <typename Element> void addRawElements(std::string &bytes, Edits &edits) {
  for (size_t at = 0; at + sizeof(Element) <= std::min<size_t>(bytes.size(), 64); at += sizeof(Element))
    edits.emplace_back([place = &bytes[at]](int64_t number) {
      const auto element = Element(number);
      std::memcpy(place, &element, sizeof element);
    });
}

void addTensor(onnx::TensorProto &tensor, Edits &edits) {
  addElements(*tensor.mutable_dims(), edits);
  if (!tensor.has_raw_data())
    addElements(*tensor.mutable_int64_data(), edits);
  else if (tensor.data_type() == onnx::TensorProto::INT64)
    addRawElements<int64_t>(*tensor.mutable_raw_data(), edits);
  else if (tensor.data_type() == onnx::TensorProto::FLOAT)
    addRawElements<float>(*tensor.mutable_raw_data(), edits);
}

void addAttribute(onnx::AttributeProto &attribute, Edits &edits) {
  if (attribute.has_t())
    addTensor(*attribute.mutable_t(), edits);
  else if (attribute.has_f())
    edits.emplace_back([&](int64_t number) { attribute.set_f(float(number)); });
  else if (attribute.has_i())
    edits.emplace_back([&](int64_t number) { attribute.set_i(number); });
  else
    addElements(*attribute.mutable_ints(), edits);
}

void addInput(onnx::TypeProto::Tensor &type, Edits &edits) {
  edits.emplace_back([&](int64_t number) { type.set_elem_type(int32_t(number)); });
  edits.emplace_back([&](int64_t number) { type.mutable_shape()->add_dim()->set_dim_value(number); });
  for (onnx::TensorShapeProto::Dimension &dimension : *type.mutable_shape()->mutable_dim()) {
    edits.emplace_back([&](int64_t number) { dimension.set_dim_value(number); });
    edits.emplace_back([&](int64_t number) { dimension.set_dim_param("D" + std::to_string(number & 1)); });
  }
}

} // namespace

std::string mutated(std::string contents, Random &random) {
  onnx::ModelProto model;
  if (!model.ParseFromString(contents))
    return contents;
  onnx::GraphProto &graph = *model.mutable_graph();
  Edits edits;
  for (onnx::OperatorSetIdProto &opset : *model.mutable_opset_import())
    edits.emplace_back([&](int64_t number) { opset.set_version(9 + (number & 15)); });
  for (onnx::ValueInfoProto &input : *graph.mutable_input())
    addInput(*input.mutable_type()->mutable_tensor_type(), edits);
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    addTensor(tensor, edits);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      addAttribute(attribute, edits);
  if (!edits.empty())
    edits[random() % edits.size()](edgeNumber(random));
  return model.SerializeAsString();
}

} // namespace lamella::fuzz
