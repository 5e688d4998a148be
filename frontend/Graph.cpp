#include "lamella/Graph.h"

#include "dialect/Limits.h"
#include "dialect/Requirements.h"
#include "frontend/Compiler.h"
#include "frontend/Footprint.h"
#include "frontend/Specialise.h"

#include <llvm/ADT/ScopeExit.h>

namespace lamella {

using detail::GraphState;

namespace {

mlir::Value present(const Value &value) {
  if (!value)
    throw Error("error: this Value holds no tensor");
  return GraphState::unwrap(value);
}

/// Between a caller's array and the graph, whose own tensors are all row-major.
mlir::Value reordered(GraphState &state, mlir::Value value, ir::LayoutAttr layout) {
  mlir::OpBuilder builder = state.builder();
  auto type = ir::withLayout(value.getType(), layout);
  return ir::ReorderOp::create(builder, state.position(), type, value, mlir::IntegerAttr());
}

/// The position of the input that `Graph::input` returned `value` for.
std::optional<size_t> inputPosition(mlir::Value value) {
  if (auto reorder = value.getDefiningOp<ir::ReorderOp>())
    value = reorder.getInput();
  if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(value))
    return argument.getArgNumber();
  return std::nullopt;
}

} // namespace

CompilerOptions resolved(const CompileOptions &options) {
  static constexpr std::array kAlgorithms{"auto", "direct", "winograd"};
  return {.cpu = options.cpu,
          .algorithm = kAlgorithms.at(static_cast<size_t>(options.algorithm)),
          .bf16 = options.precision == Precision::bf16,
          .threads = resolveThreads(options.threads),
          .progress = options.progress ? options.progress : [](auto...) {}};
}

std::vector<int64_t> Value::shape() const { return ir::shapeOf(present(*this)).vec(); }
Extents Value::extents() const { return ir::extentsOf(present(*this)); }
int64_t Value::rank() const { return ir::rankOf(present(*this)); }
DType Value::dtype() const { return detail::dtypeFor(ir::dtypeOf(present(*this))).value(); }

int64_t Value::extent(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    throw errorAt(graph->scopeLocation(),
                  llvm::formatv("shape {0} has no axis {1}", formatShape(shape()), axis));
  return ir::shapeOf(present(*this))[axis < 0 ? axis + rank() : axis];
}

bool isKnownCpu(const std::string &name) {
  GraphState state;
  return static_cast<bool>(ir::TargetAttr::forCpu(&state.context, name));
}

Graph::Graph() : state(std::make_shared<GraphState>()) {}

Extent Graph::dimension(const std::string &name, int64_t typical) {
  return state->addDimension(name, typical);
}

Value Graph::input(const std::string &name, const Extents &shape, const InputOptions &options) {
  std::string subject = "input '" + name + "'";
  state->errors.throwIfFailed(
      ir::checkShape(shape.typical(), subject, [&] { return emitError(state->position()); }));
  ir::LayoutAttr layout = state->callerLayout(options.layout, std::ssize(shape), subject);
  auto type = ir::tensorType(shape, detail::typeFor(&state->context, options.dtype), layout);
  mlir::Value argument = state->addArgument(name, type, state->position());
  ir::Requirements needs(state->function(), state->position());
  for (const Extent &extent : ir::extentsOf(argument))
    if (!extent.isFixed())
      state->errors.throwIfFailed(
          needs.atLeast(extent, 1, [&] { return ir::Message("{} would have shape {}", {subject, shape}); }));
  return state->wrap(layout ? reordered(*state, argument, {}) : argument);
}

Value Graph::constant(const Tensor &tensor, const std::string &name) {
  return state->wrap(state->addConstant(tensor, name));
}

Value Graph::constant(double number) { return state->wrap(state->addNumber(number)); }

Value Graph::size(const Extent &extent) {
  if (extent.isFixed())
    return constant(double(extent.fixed()));
  mlir::OpBuilder builder = state->builder();
  return state->wrap(ir::build<ir::SizeOp>(builder, state->scopeLocation(), builder.getF32Type(), extent));
}

void Graph::require(const Extent &extent, const Extent &least, const std::string &what) {
  state->errors.throwIfFailed(
      ir::Requirements(state->function(), state->scopeLocation()).atLeast(extent, least, [&] {
        return ir::Message("expected {} of at least {}, found {}", {what, least, extent});
      }));
}

void Graph::output(const std::string &name, const Value &value, const OutputOptions &options) {
  std::string subject = "output '" + name + "'";
  if (GraphState::of(value) != state.get())
    throw errorAt(state->position(), subject + " is no tensor of this graph");
  std::optional<size_t> overwrites;
  if (options.overwrites) {
    if (GraphState::of(options.overwrites) == state.get())
      overwrites = inputPosition(present(options.overwrites));
    if (!overwrites)
      throw errorAt(state->position(), subject + " can overwrite only an input of its graph");
  }
  ir::LayoutAttr layout = state->callerLayout(options.layout, value.rank(), subject);
  mlir::Value result = layout ? reordered(*state, present(value), layout) : present(value);
  llvm::scope_exit undo([&] {
    if (layout)
      result.getDefiningOp()->erase();
  });
  state->addResult(name, result, overwrites, state->position());
  undo.release();
}

std::vector<Port> Graph::inputs() const { return state->inputs(); }
std::vector<Port> Graph::outputs() const { return state->outputs(); }

Model Graph::compile(const CompileOptions &options) const & {
  return compile(options, /*freeWeights=*/false);
}

Model Graph::compile(const CompileOptions &options) && {
  std::optional<Graph> taken = std::exchange(*this, Graph());
  Model model = taken->compile(options, /*freeWeights=*/taken->state.use_count() == 1);
  taken.reset();
  releaseCompilerMemory(model.plan());
  return model;
}

Model Graph::compile(const CompileOptions &options, bool freeWeights) const {
  auto [first, others] =
      detail::compileGraph(*state, resolved(options), freeWeights ? Weights::free : Weights::keep);
  return Model(std::make_shared<Model::State>(std::move(first), std::move(others)));
}

PlanSummary Graph::plan(const CompileOptions &options) const {
  return detail::planGraph(*state, resolved(options)).planned.summary;
}

std::string Graph::toMlir() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  detail::expectOpen(*state, state->dimensions);
  state->asWritten()->print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return text;
}

Graph::Scope::Scope(const Graph &graph, std::string name, SourcePosition position) : state(graph.state) {
  if (position.file.empty())
    position = state->scopes.back().position;
  state->scopes.push_back({std::move(name), std::move(position)});
}

Graph::Scope::~Scope() { state->scopes.pop_back(); }

void Graph::fail(const std::string &message) const { throw errorAt(state->scopeLocation(), message); }

} // namespace lamella
