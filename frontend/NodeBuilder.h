// Adds the ops of one node to a graph: all of them, or none.
#pragma once

#include "dialect/Requirements.h"
#include "frontend/GraphState.h"
#include "lamella/Operations.h"

namespace lamella::detail {

inline Node withDefaultDtype(Node node, DType dtype) {
  node.dtype = node.dtype.value_or(dtype);
  return node;
}

class NodeBuilder {
public:
  /// `first` gives the graph and the default dtype. `kind` is the stem of an automatic name.
  NodeBuilder(llvm::StringRef kind, const Value &first, const Node &node);
  /// Erases the node's ops and requirements, unless `finish` was called.
  ~NodeBuilder();
  NodeBuilder(const NodeBuilder &) = delete;
  NodeBuilder &operator=(const NodeBuilder &) = delete;

  template <typename... Args> [[noreturn]] void fail(const char *format, Args &&...args) const {
    throw errorAt(location, llvm::formatv(format, std::forward<Args>(args)...));
  }

  /// Null for an absent value.
  mlir::Value optional(const Value &value) const;
  /// A number becomes a constant.
  mlir::Value required(const Operand &operand, llvm::StringRef role);

  /// Builds an op with a result of `resultDtype`. Throws if one of its constraints fails.
  template <typename Op, typename... Args> Op buildAs(DType resultDtype, Args &&...args) {
    auto unshaped = mlir::RankedTensorType::get({}, typeFor(context(), resultDtype));
    auto op = Op::create(builder, location, unshaped, std::forward<Args>(args)...);
    graph.errors.throwIfFailed(graph.atNode(location, [&] { return ir::admit(op); }));
    return op;
  }
  /// As `buildAs`, with the node's dtype.
  template <typename Op, typename... Args> Op build(Args &&...args) {
    return buildAs<Op>(dtype, std::forward<Args>(args)...);
  }

  /// Builds an op whose results' types are given. Throws if it does not verify.
  template <typename Op, typename... Args> Op buildTyped(mlir::TypeRange types, Args &&...args) {
    auto op = Op::create(builder, location, types, std::forward<Args>(args)...);
    graph.errors.throwIfFailed(op.verify());
    return op;
  }

  /// Throws if `check` fails. What it leaves for the call becomes the node's requirements.
  void expect(llvm::function_ref<mlir::LogicalResult(ir::Requirements &)> check) const;
  /// Throws an `OpenExtentError` that names the node, unless the extent is fixed.
  int64_t fixed(const Extent &extent) const {
    return graph.atNode(location, [&] { return extent.fixed(); });
  }

  /// A value on the way, for a node that is made of other nodes.
  Value wrap(mlir::Value value) const { return graph.wrap(value); }
  Value finish(mlir::Value result);

  /// The list, or its one item `axes` times. The op refuses a list of another length.
  template <typename T> static std::vector<T> perAxis(const PerAxisOf<T> &option, size_t axes) {
    return option.values.size() == 1 ? std::vector<T>(axes, option.values[0]) : option.values;
  }
  template <typename T> std::vector<T> perSpatialAxis(const PerAxisOf<T> &option) const {
    return perAxis(option, spatialAxes().size());
  }

  /// These count a negative axis from the input's end. The op refuses one that is out of range.
  int64_t axis(int64_t given) const;
  std::vector<int64_t> axes(llvm::ArrayRef<int64_t> given) const;
  std::vector<int64_t> sortedAxes(llvm::ArrayRef<int64_t> given) const;
  std::vector<int64_t> spatialAxes() const;
  /// The input's extent on a given axis. Throws if it has none.
  Extent extent(int64_t given) const;
  void expectSpatialAxes() const;

  mlir::MLIRContext *context() const { return &graph.context; }

private:
  GraphState &graph;
  mlir::Location location;
  mlir::OpBuilder builder;
  /// The last op before the node's.
  mlir::Operation *previous;
  mlir::DictionaryAttr previousAttributes;
  bool finished = false;

public:
  const mlir::Value input;
  const DType dtype;
};

} // namespace lamella::detail
