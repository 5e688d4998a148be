// An ONNX file, and the tensors that are stored in it or beside it.
#pragma once

#include "frontend/onnx/Term.h"

#include <onnx/onnx_pb.h>

#include <filesystem>

namespace lamella::onnx {

namespace proto = ::onnx;

/// Whether `domain` is that of the standard's own ops.
inline bool isStandardDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

class File {
public:
  /// Fails if the file cannot be read, or holds no whole model.
  explicit File(std::filesystem::path path);

  proto::GraphProto &graph() { return *model.mutable_graph(); }
  const proto::ModelProto &contents() const { return model; }
  int64_t opset() const { return version; }

  /// Takes the data out of `tensor`, so that a weight is in memory once, and is freed with its last user.
  Term take(proto::TensorProto &tensor, const std::string &name, Graph &graph) const;

private:
  std::filesystem::path resolve(const std::string &location) const;
  std::string readExternal(const proto::TensorProto &tensor, int64_t bytes) const;

  std::filesystem::path path;
  proto::ModelProto model;
  int64_t version = 0;
};

} // namespace lamella::onnx
