// What an ONNX file says of itself.
#include "frontend/Diagnostics.h"
#include "frontend/onnx/ElementType.h"
#include "frontend/onnx/File.h"
#include "lamella/Load.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/ADT/StringSwitch.h>

namespace lamella {
namespace {

OnnxTensor declared(const onnx::proto::ValueInfoProto &value) {
  const auto &type = value.type().tensor_type();
  OnnxTensor tensor{.name = value.name()};
  if (type.elem_type() != 0) {
    const llvm::StringRef name = onnx::elementType(type.elem_type()).name;
    tensor.type = llvm::StringSwitch<llvm::StringRef>(name)
                      .Case("float32", "float")
                      .Case("float64", "double")
                      .Default(name);
  }
  for (const auto &dimension : type.shape().dim()) {
    auto &extent = tensor.shape.emplace_back();
    if (dimension.has_dim_value() && dimension.dim_value() >= 0)
      extent = dimension.dim_value();
    else if (!dimension.dim_param().empty())
      extent = dimension.dim_param();
  }
  return tensor;
}

} // namespace

OnnxDescription describeOnnx(const std::filesystem::path &path) try {
  const onnx::File file(path);
  const onnx::proto::ModelProto &model = file.contents();
  OnnxDescription description{.producerName = model.producer_name(),
                              .graphName = model.graph().name(),
                              .domain = model.domain(),
                              .description = model.doc_string(),
                              .graphDescription = model.graph().doc_string(),
                              .version = model.model_version()};
  for (const auto &entry : model.metadata_props())
    description.metadata[entry.key()] = entry.value();
  llvm::StringSet<> stored;
  for (const auto &tensor : model.graph().initializer())
    stored.insert(tensor.name());
  for (const auto &input : model.graph().input())
    if (!stored.contains(input.name()))
      description.inputs.push_back(declared(input));
  for (const auto &output : model.graph().output())
    description.outputs.push_back(declared(output));
  return description;
} catch (const onnx::Fault &fault) {
  throw errorAt({path}, fault.what());
}

} // namespace lamella
