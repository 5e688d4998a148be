// Walks the nodes of an ONNX graph, and hands each to its entry in the op table.
#include "frontend/GraphState.h"
#include "frontend/Readers.h"
#include "frontend/onnx/Boundary.h"
#include "frontend/onnx/OpTable.h"

#include <llvm/ADT/StringExtras.h>

#include <deque>

namespace lamella {
namespace onnx {
namespace {

class Importer {
public:
  Importer(Graph &graph, const File &file) : graph(graph), file(file) {}

  void importModel(proto::GraphProto &model, const Boundary &boundary, const LoadOptions &options) {
    Tensors &tensors = open(model);
    for (const std::string &name : boundary.inputs())
      tensors.terms[name] = boundary.addInput(graph, name);
    for (const std::string &name : llvm::make_first_range(options.constants))
      tensors.terms[name] = boundary.constant(graph, name);
    differentiated.insert_range(options.gradients);
    importNodes(boundary.selection());
    NamedValues outputs, inputs;
    for (const std::string &name : boundary.outputs())
      graph.output(name, outputs.emplace_back(name, lookUp(name).value()).second);
    for (const std::string &name : options.gradients)
      inputs.emplace_back(name, lookUp(name).value());
    if (!inputs.empty())
      addGradientPorts(graph, outputs, inputs);
  }

private:
  /// The tensors of the model, or of one branch in it.
  struct Tensors {
    llvm::StringMap<Term> terms;
    /// These are read when a node first needs them.
    llvm::StringMap<proto::TensorProto *> stored;
  };

  Tensors &open(proto::GraphProto &source) {
    Tensors &tensors = nesting.emplace_back();
    for (proto::TensorProto &tensor : *source.mutable_initializer())
      tensors.stored[tensor.name()] = &tensor;
    return tensors;
  }

  /// A tensor whose gradient is wanted gets an op of its own, so that nothing folds it, and so that it stays
  /// apart from a tensor that an `Identity` has made it the same as.
  Term lookUp(const std::string &name) {
    Term &term = find(name);
    if (differentiated.erase(name)) {
      Graph::Scope scope(graph, name);
      term = map("identity", {term.value()});
    }
    return term;
  }

  Term &find(const std::string &name) {
    for (Tensors &tensors : llvm::reverse(nesting)) {
      if (auto found = tensors.terms.find(name); found != tensors.terms.end())
        return found->second;
      if (proto::TensorProto *tensor = tensors.stored.lookup(name))
        return tensors.terms[name] = file.take(*tensor, name, graph);
    }
    fail("expected an input, a dense stored tensor or a node's output named '{0}', found none", name);
  }

  Results importBranch(proto::GraphProto &branch) {
    std::vector<std::string> outputs;
    for (const auto &output : branch.output())
      outputs.push_back(output.name());
    Selection selection = select(branch, outputs);
    expectSupported(selection.nodes);
    open(branch);
    importNodes(selection);
    std::vector<Term> results;
    results.reserve(outputs.size());
    for (const std::string &name : outputs)
      results.push_back(lookUp(name));
    nesting.pop_back();
    return results;
  }

  void importNodes(const Selection &selection) {
    for (proto::NodeProto *node : selection.nodes) {
      Graph::Scope scope(graph, nameOf(*node));
      try {
        auto &state = detail::GraphState::of(graph);
        bind(*node, state.atNode(state.scopeLocation(), [&] { return importNode(*node); }).terms, selection);
      } catch (const Fault &fault) {
        graph.fail(fault.what());
      }
    }
  }

  Results importNode(proto::NodeProto &node) {
    const OpEntry &op = *findOp(node.op_type());
    if (std::cmp_greater(node.input_size(), op.maxInputs))
      fail("expected at most {0} inputs to {1}, found {2}", op.maxInputs, op.name, node.input_size());
    for (const auto &attribute : node.attribute())
      if (!llvm::is_contained(llvm::split(op.attributes, ' '), attribute.name()))
        fail("expected an attribute that {0} takes ({1}), found '{2}'", op.name,
             op.attributes.empty() ? "none" : op.attributes, attribute.name());
    std::vector<Term> inputs;
    for (const std::string &name : node.input())
      inputs.push_back(name.empty() ? Term() : lookUp(name));
    return op.import(
        {node, std::move(inputs), file, graph, [&](auto &branch) { return importBranch(branch); }});
  }

  /// An output that the user has cut at keeps the term that it has.
  void bind(const proto::NodeProto &node, ArrayRef<Term> results, const Selection &selection) {
    llvm::StringMap<Term> &terms = nesting.back().terms;
    for (auto [index, name] : llvm::enumerate(node.output())) {
      if (name.empty() || !selection.tensors.contains(name) || terms.contains(name))
        continue;
      if (index >= results.size())
        fail("the model needs '{0}', but Lamella does not compute output {1} of {2}", name, index + 1,
             node.op_type());
      terms[name] = results[index];
    }
  }

  Graph &graph;
  const File &file;
  std::deque<Tensors> nesting;
  /// Those that no node has read yet.
  llvm::StringSet<> differentiated;
};

} // namespace
} // namespace onnx

void readOnnx(Graph &graph, const std::filesystem::path &path, const LoadOptions &options) {
  const std::string name = detail::GraphState::of(graph).file;
  Graph::Scope scope(graph, {}, {name});
  try {
    onnx::File file(path);
    onnx::Boundary boundary(file.graph(), options);
    onnx::expectSupported(boundary.selection().nodes);
    checkDimensionNames(name, options, boundary.dimensionNames());
    onnx::Importer(graph, file).importModel(file.graph(), boundary, options);
  } catch (const onnx::Fault &fault) {
    graph.fail(fault.what());
  }
}

} // namespace lamella
