// The builder's elementwise functions and changes of dtype.
#include "dialect/Constraints.h"
#include "frontend/NodeBuilder.h"

namespace lamella {

using detail::NodeBuilder;
using detail::withDefaultDtype;

namespace {

bool givesBoolean(llvm::StringRef function) {
  return llvm::is_contained({"equal", "less", "less_equal", "not", "and", "or", "xor"}, function);
}

Value firstTensor(llvm::ArrayRef<Operand> operands) {
  const auto *found =
      llvm::find_if(operands, [](const Operand &operand) { return static_cast<bool>(operand.tensor); });
  return found == operands.end() ? Value() : found->tensor;
}

Value apply(llvm::StringRef kind, llvm::StringRef function, llvm::ArrayRef<Operand> operands,
            const Node &node) {
  NodeBuilder b(kind, firstTensor(operands), node);
  llvm::SmallVector<mlir::Value> inputs;
  for (const Operand &operand : operands)
    inputs.push_back(b.required(operand, "operand"));
  return b.finish(b.build<ir::MapOp>(function, inputs));
}

template <typename Op>
Value quantization(llvm::StringRef kind, const Value &input, const QuantizationOptions &options,
                   const Node &node) {
  NodeBuilder b(kind, input, node);
  mlir::Value scale = b.required(options.scale, "scale");
  mlir::Value zeroPoint = options.zeroPoint ? b.required(*options.zeroPoint, "zero point") : mlir::Value();
  return b.finish(b.build<Op>(b.input, scale, zeroPoint, b.axis(options.axis)));
}

} // namespace

Value map(std::string_view function, const std::vector<Operand> &operands, const Node &node) {
  if (givesBoolean(function))
    return apply(function, function, operands, withDefaultDtype(node, DType::boolean));
  if (function != "where" || operands.empty())
    return apply(function, function, operands, node);
  Value choice = firstTensor(llvm::ArrayRef(operands).drop_front());
  return apply(function, function, operands, withDefaultDtype(node, choice ? choice.dtype() : DType::f32));
}

Value leakyRelu(const Value &x, double alpha, const Node &node) {
  return apply("leaky_relu", "prelu", {x, alpha}, node);
}

Value elu(const Value &x, double alpha, const Node &node) { return map("elu", {x, alpha}, node); }

Value prelu(const Value &x, const Value &weight, const Node &node) {
  NodeBuilder b("prelu", x, node);
  mlir::Value slopes = b.required(weight, "weight");
  const Extent channels = x.rank() > 1 ? b.extent(1) : 1, count = weight.extents().product();
  b.expect([&](ir::Requirements &needs) {
    return needs.equal(Extents(std::max<int64_t>(weight.rank(), 1), count), {count == 1 ? count : channels},
                       [&] {
                         return ir::Message("expected {} to have shape [1] or [{}], found {}",
                                            {ir::describe("weight", slopes), channels, weight.extents()});
                       });
  });
  const Extents alongChannels =
      count == 1 ? Extents() : Extents{count}.followedBy(Extents(x.extents().withoutFirst(2).size(), 1));
  if (weight.extents() != alongChannels)
    slopes = b.buildAs<ir::ReshapeOp>(weight.dtype(), slopes, alongChannels);
  return b.finish(b.build<ir::MapOp>("prelu", mlir::ValueRange{b.input, slopes}));
}

Value clip(const Value &x, const ClipOptions &options, const Node &node) {
  NodeBuilder b("clip", x, node);
  mlir::Value result = b.input;
  // The node rounds once, so what lies between its two ops is f32.
  if (options.min)
    result = b.buildAs<ir::MapOp>(options.max ? DType::f32 : b.dtype, "max",
                                  mlir::ValueRange{result, b.required(*options.min, "min")});
  if (options.max)
    result = b.build<ir::MapOp>("min", mlir::ValueRange{result, b.required(*options.max, "max")});
  return b.finish(result == b.input ? b.build<ir::MapOp>("identity", result) : result);
}

Value cast(const Value &input, DType dtype, const Node &node) {
  NodeBuilder b("cast", input, node);
  return b.finish(b.buildAs<ir::CastOp>(dtype, b.input));
}

Value quantize(const Value &input, DType dtype, const QuantizationOptions &options, const Node &node) {
  return quantization<ir::QuantizeOp>("quantize", input, options, {node.name, dtype, node.caller});
}

Value dequantize(const Value &input, const QuantizationOptions &options, const Node &node) {
  return quantization<ir::DequantizeOp>("dequantize", input, options, withDefaultDtype(node, DType::f32));
}

} // namespace lamella
