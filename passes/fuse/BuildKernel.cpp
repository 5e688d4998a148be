#include "passes/fuse/Fuse.h"

#include <mlir/IR/IRMapping.h>

namespace lamella::passes {

using namespace mlir;

ir::KernelOp buildKernel(OpBuilder &builder, ArrayRef<Operation *> ops, ValueRange results) {
  const Location location =
      builder.getFusedLoc(llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); }));
  auto kernel = ir::KernelOp::create(builder, location, results.getTypes(), ValueRange());
  Block &body = kernel.getRegion().emplaceBlock();
  auto inside = OpBuilder::atBlockEnd(&body);
  IRMapping computed, passed;

  auto argumentFor = [&](Value tensor) {
    if (!passed.contains(tensor)) {
      kernel.getInputsMutable().append(tensor);
      passed.map(tensor, body.addArgument(tensor.getType(), builder.getUnknownLoc()));
    }
    return passed.lookup(tensor);
  };
  auto valueFor = [&](Value tensor) -> Value {
    if (!computed.contains(tensor) && tensor.getDefiningOp<ir::ConstantOp>() && ir::splatValue(tensor) &&
        isa<DenseElementsAttr>(tensor.getDefiningOp<ir::ConstantOp>().getValue()))
      inside.clone(*tensor.getDefiningOp(), computed);
    return computed.contains(tensor) ? computed.lookup(tensor) : argumentFor(tensor);
  };
  auto copy = [&](Operation *op) {
    SmallVector<Value> operands;
    for (OpOperand &operand : op->getOpOperands()) {
      const bool isWeight = isa<ir::ConvOp>(op) && operand.getOperandNumber() > 0;
      const Value source = ir::outside(operand.get());
      operands.push_back(isWeight ? argumentFor(source) : valueFor(source));
    }
    inside.clone(*op, computed)->setOperands(operands);
  };

  for (Operation *op : ops) {
    auto nested = dyn_cast<ir::KernelOp>(op);
    if (!nested) {
      copy(op);
      continue;
    }
    for (Operation &member : nested.getBody()->without_terminator())
      copy(&member);
    for (auto [result, yielded] :
         llvm::zip_equal(nested.getResults(), nested.getBody()->back().getOperands()))
      computed.map(result, valueFor(ir::outside(yielded)));
  }
  ir::YieldOp::create(inside, builder.getUnknownLoc(), llvm::map_to_vector(results, valueFor));
  return kernel;
}

} // namespace lamella::passes
