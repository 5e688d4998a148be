// The builder's gradients. A backward primitive is the gradient of a forward op that nothing else reads.
#include "lamella/Gradients.h"

#include "dialect/Constraints.h"
#include "frontend/NodeBuilder.h"

namespace lamella {

using detail::GraphState;
using detail::NodeBuilder;

namespace {

/// The gradient of a function that is linear in its argument, and so never reads that argument's values.
Value transposeOf(llvm::StringRef kind, const Value &dy, const Extents &shape, const Node &node,
                  llvm::function_ref<Value(const Value &)> forward) {
  NodeBuilder b(kind, dy, node);
  const Value unread = b.wrap(b.build<ir::BroadcastOp>(b.required(0.0, "shape"), shape));
  return b.finish(GraphState::unwrap(gradients({forward(unread)}, {dy}, {unread}, node).front()));
}

} // namespace

std::vector<Value> gradients(const std::vector<Value> &outputs, const std::vector<Value> &outputGradients,
                             const std::vector<Value> &inputs, const Node &node) {
  NodeBuilder b("gradients", outputs.empty() ? Value() : outputs.front(), node);
  auto operands = [&](const std::vector<Value> &values, llvm::StringRef role) {
    return llvm::map_to_vector(values, [&](const Value &value) { return b.required(value, role); });
  };
  const auto wanted = operands(inputs, "inputs");
  const auto types = llvm::map_to_vector(
      wanted, [](mlir::Value input) -> mlir::Type { return ir::withLayout(input.getType(), {}); });
  for (auto [output, seed] :
       llvm::zip(operands(outputs, "outputs"), operands(outputGradients, "output gradients")))
    b.expect([&](ir::Requirements &needs) {
      return ir::expectShape(needs, "gradient", seed, ir::extentsOf(output));
    });
  std::vector<Value> results;
  for (mlir::Value result :
       b.buildTyped<ir::GradientOp>(types, operands(outputs, "outputs"),
                                    operands(outputGradients, "output gradients"), wanted)
           .getResults())
    results.push_back(b.finish(result));
  return results;
}

std::vector<Value> gradients(const Value &loss, const std::vector<Value> &inputs, const Node &node) {
  NodeBuilder b("gradients", loss, node);
  if (!ir::isSingle(b.input) || !isa<mlir::FloatType>(ir::dtypeOf(b.input)))
    b.fail("expected {0} to be a single float, found {1} {2}", ir::describe("loss", b.input),
           dtypeName(loss.dtype()), loss.extents());
  const mlir::Value one = b.buildAs<ir::BroadcastOp>(DType::f32, b.required(1.0, "loss"), loss.shape());
  std::vector<Value> results = gradients({loss}, {b.wrap(one)}, inputs, node);
  b.finish(one);
  return results;
}

Value convBackwardData(const Value &dy, const Value &weight, const Extents &inputShape,
                       const ConvOptions &options, const Node &node) {
  return transposeOf("conv_backward_data", dy, inputShape, node,
                     [&](const Value &input) { return conv(input, weight, options, node); });
}

Value convBackwardWeight(const Value &dy, const Value &input, const std::vector<int64_t> &weightShape,
                         const ConvOptions &options, const Node &node) {
  return transposeOf("conv_backward_weight", dy, weightShape, node,
                     [&](const Value &weight) { return conv(input, weight, options, node); });
}

Value deconvBackwardData(const Value &dy, const Value &weight, const Extents &inputShape,
                         const ConvOptions &options, const Node &node) {
  return transposeOf("deconv_backward_data", dy, inputShape, node,
                     [&](const Value &input) { return deconv(input, weight, options, node); });
}

Value deconvBackwardWeight(const Value &dy, const Value &input, const std::vector<int64_t> &weightShape,
                           const ConvOptions &options, const Node &node) {
  return transposeOf("deconv_backward_weight", dy, weightShape, node,
                     [&](const Value &weight) { return deconv(input, weight, options, node); });
}

Value resampleBackward(const Value &dy, const Extents &inputShape, const ResampleOptions &options,
                       const Node &node) {
  return transposeOf("resample_backward", dy, inputShape, node,
                     [&](const Value &input) { return resample(input, options, node); });
}

GroupNormGradients groupNormBackward(const Value &dy, const Value &input, const GroupNormOptions &options,
                                     const Node &node) {
  NodeBuilder b("group_norm_backward", dy, node);
  std::vector<Value> wanted{input, options.weight, options.bias};
  std::erase(wanted, Value());
  const std::vector<Value> found = gradients({groupNorm(input, options, node)}, {dy}, wanted, node);
  return {b.finish(GraphState::unwrap(found.front())), options.weight ? found[1] : Value(),
          options.bias ? found.back() : Value()};
}

} // namespace lamella
