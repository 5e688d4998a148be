// One node, as the function that imports its op sees it.
#pragma once

#include "frontend/onnx/Term.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
} // namespace onnx

namespace lamella::onnx {

class File;

/// A node's outputs, in order. Those at the end that Lamella does not compute are left out.
struct Results {
  Results(Value only) : terms{std::move(only)} {}
  Results(Term only) : terms{std::move(only)} {}
  Results(std::vector<Term> terms) : terms(std::move(terms)) {}
  std::vector<Term> terms;
};

/// Every method fails, and names the input or the attribute, where the node lacks it or has another kind.
class Call {
public:
  using BranchImporter = llvm::function_ref<Results(::onnx::GraphProto &)>;

  Call(::onnx::NodeProto &node, std::vector<Term> inputs, const File &file, Graph &graph,
       BranchImporter importer)
      : node(node), inputs(std::move(inputs)), file(file), graph(graph), importBranch(importer) {}

  int64_t opset() const;
  int64_t outputCount() const;

  // Inputs, by position.
  bool has(size_t input) const { return input < inputs.size() && inputs[input]; }
  const Term &term(size_t input) const;
  /// All of them. There is at least one.
  ArrayRef<Term> terms() const;
  Value value(size_t input) const { return term(input).value(); }
  Value optionalValue(size_t input) const { return has(input) ? value(input) : Value(); }
  /// An input that sets a shape or an option, and so must not depend on the data.
  Array constant(size_t input) const;
  Number scalar(size_t input) const;
  Shape integers(size_t input) const { return extents(input).fixed(); }
  /// The same, where they may be formulas of open dimensions.
  Extents extents(size_t input) const;

  // Attributes, by name. One with no fallback is required.
  bool has(StringRef name) const;
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  bool flag(StringRef name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(StringRef name, std::optional<double> fallback = {}) const;
  Shape integers(StringRef name, std::optional<Shape> fallback = {}) const;
  std::vector<double> reals(StringRef name) const;
  Term tensor(StringRef name) const;
  /// Imports the graph that the attribute holds.
  Results branch(StringRef name) const;

  /// The meaning of a string attribute. The first word is the default.
  template <typename T>
  T choice(StringRef name, std::initializer_list<std::pair<StringRef, T>> meanings) const {
    return meanings.begin()[choose(name, llvm::to_vector(llvm::make_first_range(meanings)))].second;
  }

  /// A list that older opsets keep in an attribute, and newer ones in an input.
  std::optional<Shape> integersFrom(StringRef name, size_t input) const;

  void require(const Extent &extent, const Extent &least, const std::string &what) const {
    graph.require(extent, least, what);
  }

  Term make(Array array) const { return {graph, std::move(array)}; }

private:
  ::onnx::AttributeProto *find(StringRef name) const;
  ::onnx::AttributeProto &attribute(StringRef name, int type) const;
  size_t choose(StringRef name, ArrayRef<StringRef> words) const;

  ::onnx::NodeProto &node;
  std::vector<Term> inputs;
  const File &file;
  Graph &graph;
  BranchImporter importBranch;
};

/// An axis of a tensor of `rank`, where a negative one counts from the end.
int64_t checkedAxis(int64_t axis, int64_t rank);
/// The same for each, in the order given. None may repeat.
Shape checkedAxes(Shape axes, int64_t rank);
/// `first`, `first + 1`, ..., `end - 1`
Shape axesBetween(int64_t first, int64_t end);

void expectRank(const Term &term, int64_t least, int64_t most = std::numeric_limits<int64_t>::max());
void expectLength(StringRef what, size_t found, size_t expected);

} // namespace lamella::onnx
