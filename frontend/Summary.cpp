#include "frontend/Summary.h"

#include "codegen/Task.h"
#include "dialect/Dot.h"
#include "dialect/Window.h"
#include "frontend/Dtypes.h"
#include "passes/Place.h"

#include <llvm/ADT/SetVector.h>

namespace lamella {

using namespace mlir;

namespace {

std::string joined(ArrayRef<int64_t> extents) {
  return llvm::join(llvm::map_range(extents, [](int64_t extent) { return std::to_string(extent); }), "x");
}

template <typename Op> std::string algorithmOf(Op conv) {
  const ArrayRef<int64_t> outputs =
      conv->template getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr).getWinograd();
  if (outputs.empty())
    return "direct";
  const SmallVector<int64_t> taps =
      llvm::map_to_vector(ir::ConvGeometry(conv).axes, [](const ir::ConvAxis &axis) { return axis.taps; });
  return "winograd F(" + joined(outputs) + ", " + joined(taps) + ")";
}

/// Empty for f32.
std::string arithmeticOf(ir::ConvOp conv) {
  const ir::Dot &dot = ir::Dot::of(conv);
  if (ir::IntegerProduct::of(conv))
    return " in int8 (" + dot.name.str() + ")";
  return dot.input == ir::Word::bf16 ? " in bf16 (" + dot.name.str() + ")" : "";
}

std::string algorithmOf(ir::KernelOp kernel) {
  const SmallVector<std::string> convs =
      llvm::map_to_vector(kernel.getBody()->getOps<ir::ConvOp>(),
                          [](ir::ConvOp conv) { return algorithmOf(conv) + arithmeticOf(conv); });
  if (!convs.empty())
    return llvm::join(convs, ", ");
  if (auto gradients = kernel.getBody()->getOps<ir::WeightGradientOp>(); !gradients.empty())
    return algorithmOf(*gradients.begin());
  const bool reduces = llvm::any_of(*kernel.getBody(), [](Operation &op) {
    return isa<ir::ReduceOp, ir::SoftmaxOp, ir::LayerNormOp, ir::MomentsOp>(op);
  });
  return reduces ? "reduction" : "stencil";
}

std::string dtypeNameOf(Value tensor) {
  const std::optional<DType> dtype = detail::dtypeFor(ir::dtypeOf(tensor));
  return std::string(dtype ? dtypeName(*dtype) : "s16"); // which only packed weights have
}

/// The kernel's own nodes, and those of the reshapes beside it, which have no kernel.
std::vector<std::string> nodesOf(ir::KernelOp kernel) {
  llvm::SetVector<StringRef> names;
  for (Value input : kernel.getInputs())
    for (; ir::movesNothing(input.getDefiningOp()) && !ir::storageOf(input).getDefiningOp<ir::KernelOp>();
         input = input.getDefiningOp()->getOperand(0))
      names.insert_range(ir::nodeNames(input.getLoc()));
  names.insert_range(ir::nodeNames(kernel.getLoc()));
  SmallVector<Operation *> readers(kernel->getUsers());
  while (!readers.empty()) {
    if (Operation *reshape = readers.pop_back_val(); ir::movesNothing(reshape)) {
      names.insert_range(ir::nodeNames(reshape->getLoc()));
      llvm::append_range(readers, reshape->getUsers());
    }
  }
  return {names.begin(), names.end()};
}

using KernelNumbers = DenseMap<Operation *, int64_t>;

/// Empty unless `tensor` is one of the model's inputs.
std::optional<std::string> inputName(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(ir::storageOf(tensor));
  if (!argument)
    return std::nullopt;
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), ir::kNameAttr).str();
}

/// The largest of the kernel's arguments that `tensor` is computed from.
Value largestSource(Value tensor) {
  llvm::SetVector<Value> sources;
  sources.insert(tensor);
  Value largest;
  for (size_t next = 0; next < sources.size(); ++next) {
    if (Operation *op = sources[next].getDefiningOp())
      sources.insert_range(op->getOperands());
    else if (!largest || ir::countOf(sources[next]) > ir::countOf(largest))
      largest = sources[next];
  }
  return largest;
}

ReorderSummary summarise(ir::ReorderOp reorder, const KernelNumbers &numbers) {
  const bool inStore = !ir::stagesUnder(reorder.getInput()).empty() ||
                       llvm::any_of(reorder->getUsers(), llvm::IsaPred<ir::YieldOp>);
  const Value source = inStore ? Value() : largestSource(reorder.getInput());
  const Value tensor = source ? ir::outside(source) : reorder.getResult();
  std::string name = source ? "a weight" : "its result";
  if (auto producer = numbers.find(ir::storageOf(tensor).getDefiningOp()); producer != numbers.end())
    name = "the result of kernel " + std::to_string(producer->second);
  else if (std::optional<std::string> input = inputName(tensor))
    name = "input '" + *input + "'";
  return {name, ir::shapeOf(tensor), ir::LayoutAttr::of(tensor.getType()).tag(), inStore};
}

KernelSummary summarise(ir::KernelOp kernel, const KernelNumbers &numbers) {
  const Value root = kernel.root();
  const std::vector<int64_t> steps = codegen::stepsOf(kernel).typical();
  KernelSummary summary{.nodes = nodesOf(kernel),
                        .layout = ir::LayoutAttr::of(root.getType()).tag(),
                        .dtype = dtypeNameOf(root),
                        .algorithm = algorithmOf(kernel),
                        .reason = kernel.getReason().value_or("").str(),
                        .shape = ir::shapeOf(root),
                        .tile = *kernel.getTile(),
                        .tasks = steps.front(),
                        .steps = std::ssize(steps)};
  for (ir::ReorderOp reorder : kernel.getBody()->getOps<ir::ReorderOp>())
    if (reorder.getLanes())
      summary.reorders.push_back(summarise(reorder, numbers));
  for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>())
    summary.flops += 2 * ir::multiplicationsOf(conv);
  for (auto op : kernel.getBody()->getOps<ir::WeightGradientOp>())
    summary.flops += 2 * double(ir::countOf(op.getGradient())) * double(ir::shapeOf(op)[2]);
  for (Value tensor : llvm::concat<Value>(kernel.getOperands(), kernel.getResults()))
    summary.bytes += double(ir::storedBytes(tensor.getType()));
  for (Value input : kernel.getInputs())
    if (auto found = numbers.find(ir::storageOf(input).getDefiningOp());
        found != numbers.end() && !llvm::is_contained(summary.producers, found->second))
      summary.producers.push_back(found->second);
  for (Value input : kernel.getInputs())
    if (std::optional<std::string> name = inputName(input);
        name && !llvm::is_contained(summary.inputs, *name))
      summary.inputs.push_back(*name);
  return summary;
}

} // namespace

PlanSummary summarise(func::FuncOp function, const codegen::Function &code, int64_t threads) {
  PlanSummary plan{.cpu = ir::TargetAttr::of(function).getCpu().str(),
                   .sharedBytes = code.sharedBytes,
                   .scratchBytes = code.scratchBytes,
                   .workspaceBytes = code.workspaceBytes(threads)};
  for (Value constant : code.constants)
    plan.constantBytes += ir::storedBytes(constant.getType());
  KernelNumbers numbers;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    plan.kernels.push_back(summarise(kernel, numbers));
    numbers[kernel] = std::ssize(plan.kernels) - 1;
  }
  for (auto [kernel, tensors, scratch] :
       llvm::zip_equal(plan.kernels, passes::liveBytes(function), code.scratch)) {
    kernel.liveBytes = tensors;
    kernel.scratchBytes = scratch.bytes;
    plan.liveBytes = std::max(plan.liveBytes, tensors + threads * scratch.bytes);
  }
  for (auto [position, result] : llvm::enumerate(function.front().getTerminator()->getOperands()))
    if (auto writer = numbers.find(ir::storageOf(result).getDefiningOp()); writer != numbers.end())
      plan.kernels[writer->second].outputs.push_back(
          function.getResultAttrOfType<StringAttr>(position, ir::kNameAttr).str());
  return plan;
}

} // namespace lamella
