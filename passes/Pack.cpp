// Weights are transformed and packed by ordinary ops. Whatever depends on constants alone then moves to
// `@prepare`, which the same passes and generators compile, so that no arithmetic on weights is written
// twice.
#include "dialect/Features.h"
#include "dialect/Winograd.h"
#include "passes/PackInOnePass.h"
#include "passes/Passes.h"
#include "passes/fuse/Fuse.h"
#include "passes/plan/Plan.h"

#include <mlir/IR/IRMapping.h>

namespace lamella::passes {

#define GEN_PASS_DEF_PACK
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

/// Replaces the taps of each phase along one axis by Winograd's points.
Value transformAxis(OpBuilder &builder, Value weight, int64_t axis, const ir::ConvAxis &geometry,
                    const ir::Matrix &filter) {
  SmallVector<int32_t> indices;
  SmallVector<float> factors;
  for (int64_t phase = 0; phase < geometry.phases(); ++phase) {
    for (const std::vector<double> &row : filter) {
      for (auto [tap, factor] : llvm::enumerate(row)) {
        indices.push_back(int32_t(phase * geometry.taps + int64_t(tap)));
        factors.push_back(float(factor));
      }
    }
  }
  return ir::build<ir::TapsOp>(builder, builder.getUnknownLoc(), builder.getF32Type(), weight,
                               ir::Combiner::sum, axis, geometry.phases() * std::ssize(filter), indices,
                               builder.getDenseF32ArrayAttr(factors));
}

/// With channels in the lanes, a register tile of outputs reads its weights as one stream:
/// `[output block][taps...][input channel][outputs]`. Otherwise they are broadcast from where they are.
Attribute layoutFor(ir::ConvOp conv, ir::ScheduleAttr schedule) {
  if (lanesOf(conv) != 1)
    return {};
  SmallVector<int64_t> order{0};
  llvm::append_range(order, llvm::seq<int64_t>(2, ir::rankOf(conv.getWeight())));
  order.push_back(1);
  return ir::LayoutAttr::get(conv.getContext(), order, 0,
                             schedule.getRegisters()[1] * ir::TargetAttr::of(conv).getLanes());
}

class Packer {
public:
  void pack(ir::KernelOp kernel) {
    for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>()) {
      const Value packed = packedWeight(kernel, conv);
      kernel.getInputsMutable().append(packed);
      const auto old = cast<BlockArgument>(conv.getWeight());
      conv.getWeightMutable().assign(kernel.getBody()->addArgument(packed.getType(), old.getLoc()));
      if (old.use_empty()) {
        kernel.getInputsMutable().erase(old.getArgNumber());
        kernel.getBody()->eraseArgument(old.getArgNumber());
      }
    }
  }

private:
  Value packedWeight(ir::KernelOp kernel, ir::ConvOp conv) {
    const auto schedule = conv->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr);
    const Attribute layout = layoutFor(conv, schedule);
    const bool transforms = !schedule.getWinograd().empty() && !conv->hasAttr(ir::kKernelAttr);
    OpBuilder builder(kernel);
    if (transforms)
      conv->setAttr(ir::kKernelAttr, builder.getDenseI64ArrayAttr(conv.kernelShape()));

    Value weight = ir::outside(conv.getWeight());
    const Attribute how =
        builder.getArrayAttr({schedule.getWinograd(), conv.getStrideAttr(),
                              conv.getPhasesAttr() ? conv.getPhasesAttr() : builder.getArrayAttr({})});
    Value &packed = done[{weight, layout, transforms ? how : Attribute()}];
    if (packed)
      return packed;
    if (transforms) {
      const ir::ConvGeometry geometry(conv);
      for (auto [index, axis] : llvm::enumerate(ir::winogradAxes(geometry, schedule.getWinograd())))
        if (axis.outputs() > 1)
          weight = transformAxis(builder, weight, int64_t(index) + 2, geometry.axes[index], axis.filter);
    }
    if (layout && ir::changesBetweenCalls(ir::outside(conv.getWeight())))
      packed = packInOnePass(builder, weight, layout);
    if (packed)
      return packed;
    const auto type = RankedTensorType::get(ir::shapeOf(weight), builder.getF32Type(), layout);
    return packed = type == weight.getType() ? weight
                                             : ir::ReorderOp::create(builder, builder.getUnknownLoc(), type,
                                                                     weight, IntegerAttr());
  }

  /// Convs that share a weight share its packed form.
  DenseMap<std::tuple<Value, Attribute, Attribute>, Value> done;
};

/// Moves what `main` computes from constants alone into a new function, or returns null if there is nothing.
func::FuncOp splitOffConstants(func::FuncOp main) {
  const DenseSet<Operation *> constants = constantOps(main);
  auto block = std::make_unique<Block>();
  OpBuilder inPrepare(main.getContext());
  inPrepare.setInsertionPointToEnd(block.get());
  IRMapping copies;
  SmallVector<Value> results;
  for (Operation &op : llvm::make_early_inc_range(main.front())) {
    if (!constants.contains(&op))
      continue;
    inPrepare.clone(op, copies);
    for (Value result : op.getResults()) {
      auto isLive = [&](OpOperand &use) { return !constants.contains(use.getOwner()); };
      if (llvm::none_of(result.getUses(), isLive) ||
          ir::storageOf(result).getDefiningOp()->getNumOperands() == 0)
        continue;
      OpBuilder inMain(&op);
      result.replaceUsesWithIf(
          ir::PreparedOp::create(inMain, inMain.getUnknownLoc(), result.getType(), std::ssize(results)),
          isLive);
      results.push_back(copies.lookup(result));
    }
  }
  if (results.empty())
    return {};
  func::ReturnOp::create(inPrepare, main.getLoc(), results);
  OpBuilder builder(main);
  auto prepare = func::FuncOp::create(builder, main.getLoc(), ir::kPrepareName,
                                      builder.getFunctionType({}, ValueRange(results).getTypes()));
  prepare.getBody().push_back(block.release());
  // It runs in the compiler. The packed layouts are in its results' types, so any CPU can produce them.
  if (const ir::TargetAttr target = ir::TargetAttr::of(main); target && ir::hostObstacle(target))
    prepare->setAttr(ir::kTargetAttr, ir::TargetAttr::forCpu(main.getContext(), ""));
  return prepare;
}

LogicalResult packWeights(func::FuncOp function) {
  Packer packer;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    if (!kernel.getTile() || !ir::TargetAttr::of(kernel))
      return kernel.emitOpError("has no plan; run --lamella-plan first");
    packer.pack(kernel);
  }
  return success();
}

struct PackPass : impl::PackBase<PackPass> {
  /// The new ops need kernels and plans too.
  static LogicalResult settle(func::FuncOp function) {
    return success(succeeded(fuse(function)) && succeeded(plan(function, {.algorithm = "direct"})));
  }

  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(ir::kMainName);
    if (!main || main.isExternal())
      return;
    // A module that is packed already stays as it is.
    auto existing = getOperation().lookupSymbol<func::FuncOp>(ir::kPrepareName);
    for (ir::PreparedOp prepared : main.getOps<ir::PreparedOp>()) {
      const ArrayRef<Type> types = existing ? existing.getResultTypes() : ArrayRef<Type>();
      if (size_t(prepared.getIndex()) >= types.size() || types[prepared.getIndex()] != prepared.getType()) {
        prepared.emitOpError("expected @prepare to have such a result");
        return signalPassFailure();
      }
    }
    if (existing)
      return;
    if (failed(packWeights(main)))
      return signalPassFailure();
    func::FuncOp prepare = splitOffConstants(main);
    if (failed(settle(main)) ||
        (prepare && (failed(settle(prepare)) || failed(packWeights(prepare)) || failed(settle(prepare)))))
      signalPassFailure();
  }
};

} // namespace

} // namespace lamella::passes
