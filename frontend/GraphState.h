// The module behind a `Graph`.
#pragma once

#include "dialect/Ops.h"
#include "frontend/Diagnostics.h"
#include "frontend/Dtypes.h"

#include <llvm/ADT/StringSet.h>
#include <mlir/IR/BuiltinOps.h>

namespace lamella::detail {

/// Each new input rebuilds the function's type, and MLIR keeps every version.
constexpr size_t kMaxInputs = 4096;

/// Sets the port's shapes and bytes.
void setArray(Port &port, mlir::Type tensor);

/// Gives the reason to those of the fault's dimensions that were open. Returns whether there were any.
bool markSpecialised(std::vector<Dimension> &dimensions, const OpenExtentError &fault);

class GraphState : public std::enable_shared_from_this<GraphState> {
public:
  GraphState();

  static GraphState &of(const Graph &graph) { return *graph.state; }
  /// These two are null for an absent value.
  static GraphState *of(const Value &value) { return value.graph.get(); }
  static mlir::Value unwrap(const Value &value) { return mlir::Value::getFromOpaquePointer(value.handle); }
  Value wrap(mlir::Value value);

  /// Starts a `@main` with no arguments and no ops, in a module that has none.
  void reset(mlir::OwningOpRef<mlir::ModuleOp> empty);
  /// Inserts at the end of `@main`.
  mlir::OpBuilder builder() { return mlir::OpBuilder::atBlockEnd(&main.front()); }

  mlir::func::FuncOp function() const { return main; }

  /// With no typical size, it takes `guess` until `chooseTypicalSizes`. The same name gives the same
  /// dimension.
  Extent addDimension(const std::string &name, std::optional<int64_t> typical, int64_t guess = 1);
  /// Moves each guess to the nearest size that the model can take.
  void chooseTypicalSizes();
  /// With the sizes of the dimensions that cannot stay open while the graph is built.
  Extent resolved(const Extent &extent) const;

  /// Runs `build`, and adds the location to an `OpenExtentError` that has none.
  template <typename Build> auto atNode(mlir::Location location, Build build) const try {
    return build();
  } catch (const OpenExtentError &fault) {
    if (llvm::StringRef(fault.what()).contains("error: "))
      throw;
    throw OpenExtentError(errorAt(location, fault.what()).what(), fault.dimensions);
  }

  // These check the model's interface, and report at `location`.
  mlir::Value addArgument(const std::string &name, mlir::RankedTensorType type, mlir::Location location);
  void addResult(const std::string &name, mlir::Value value, std::optional<size_t> overwrites,
                 mlir::Location location);

  mlir::Value addConstant(const Tensor &tensor, const std::string &name);
  mlir::Value addNumber(double number);

  /// The layout that `tag` names for a caller's array. `subject` names that array in an error.
  ir::LayoutAttr callerLayout(const std::string &tag, int64_t rank, const std::string &subject);

  std::vector<Port> inputs();
  std::vector<Port> outputs() const;
  /// A copy of the module in which `@main` returns the outputs.
  mlir::OwningOpRef<mlir::ModuleOp> asWritten();
  /// The same, ready for the passes. Each of `wanted` that is not open is fixed at its typical size.
  mlir::OwningOpRef<mlir::ModuleOp> finished(const std::vector<Dimension> &wanted);

  /// The innermost scope's position, with no node's name.
  mlir::Location position();
  /// As `position`, with the scope's name if it has one.
  mlir::Location scopeLocation();
  /// The location for the ops of a new node.
  mlir::Location nodeLocation(llvm::StringRef kind, const Node &node);

  struct Scope {
    std::string name;
    SourcePosition position;
  };
  std::vector<Scope> scopes{1};

  /// In the order in which a call gives their sizes.
  std::vector<Dimension> dimensions;
  /// Those that an earlier reading of the file found it could not leave open, with the sizes for this one.
  std::vector<Dimension> specialised;
  /// Set if there are any such: it reads the file again with other sizes for them.
  using Reload = std::function<Graph(const Sizes &)>;
  Reload reload;
  /// Empty for a graph that was built in code.
  std::string file;

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  ErrorCatcher errors{&context};

private:
  struct Result {
    std::string name;
    mlir::Value value;
    std::optional<size_t> overwrites;
  };

  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp main;
  std::vector<Result> results;
  /// Each input's type, before `resolved`.
  std::vector<mlir::Type> declaredTypes;
  Sizes guesses;
  llvm::StringSet<> inputNames, outputNames;
  llvm::StringMap<int64_t> namesMade;
};

} // namespace lamella::detail
