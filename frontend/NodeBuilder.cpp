#include "frontend/NodeBuilder.h"

#include "dialect/Constraints.h"

namespace lamella::detail {
namespace {

GraphState &graphOf(llvm::StringRef kind, const Value &first, const Node &node) {
  if (GraphState *graph = GraphState::of(first))
    return *graph;
  throw errorAt({node.caller.file_name(), node.caller.line(), node.caller.column()},
                (node.name.empty() ? kind.str() : "node '" + node.name + "'") +
                    ": expected a tensor, found none");
}

mlir::Operation *lastOp(mlir::Block *block) { return block->empty() ? nullptr : &block->back(); }

} // namespace

NodeBuilder::NodeBuilder(llvm::StringRef kind, const Value &first, const Node &node)
    : graph(graphOf(kind, first, node)), location(graph.nodeLocation(kind, node)), builder(graph.builder()),
      previous(lastOp(builder.getBlock())),
      previousAttributes(graph.function()->getDiscardableAttrDictionary()), input(GraphState::unwrap(first)),
      dtype(node.dtype.value_or(first.dtype())) {}

NodeBuilder::~NodeBuilder() {
  while (!finished && lastOp(builder.getBlock()) != previous)
    builder.getBlock()->back().erase();
  if (!finished)
    graph.function()->setDiscardableAttrs(previousAttributes);
}

void NodeBuilder::expect(llvm::function_ref<mlir::LogicalResult(ir::Requirements &)> check) const {
  ir::Requirements needs(graph.function(), location);
  graph.errors.throwIfFailed(check(needs));
}

mlir::Value NodeBuilder::optional(const Value &value) const {
  if (value && GraphState::of(value) != &graph)
    fail("its operands belong to different graphs");
  return GraphState::unwrap(value);
}

mlir::Value NodeBuilder::required(const Operand &operand, llvm::StringRef role) {
  if (operand.number)
    return graph.addNumber(*operand.number);
  if (!operand.tensor)
    fail("expected a tensor for its {0}, found none", role);
  return optional(operand.tensor);
}

Value NodeBuilder::finish(mlir::Value result) {
  finished = true;
  return graph.wrap(result);
}

int64_t NodeBuilder::axis(int64_t given) const {
  int64_t rank = ir::rankOf(input);
  return given < 0 && given >= -rank ? given + rank : given;
}

std::vector<int64_t> NodeBuilder::axes(llvm::ArrayRef<int64_t> given) const {
  std::vector<int64_t> counted;
  for (int64_t each : given)
    counted.push_back(axis(each));
  return counted;
}

std::vector<int64_t> NodeBuilder::sortedAxes(llvm::ArrayRef<int64_t> given) const {
  std::vector<int64_t> counted = axes(given);
  llvm::sort(counted);
  return counted;
}

std::vector<int64_t> NodeBuilder::spatialAxes() const {
  std::vector<int64_t> spatial;
  for (int64_t each = 2; each < ir::rankOf(input); ++each)
    spatial.push_back(each);
  return spatial;
}

Extent NodeBuilder::extent(int64_t given) const {
  if (axis(given) < 0 || axis(given) >= ir::rankOf(input))
    fail("{0}", ir::noSuchAxis(input, given));
  return ir::extentsOf(input)[axis(given)];
}

void NodeBuilder::expectSpatialAxes() const {
  if (ir::rankOf(input) < 3)
    fail("expected {0} to have a batch, channels and spatial axes, found shape {1}",
         ir::describe("input", input), ir::extentsOf(input));
}

} // namespace lamella::detail
