// Each kernel has channels in its lanes or it has not, and each tensor is blocked or row-major. A kernel
// costs what its lanes cost, plus a reorder for each tensor that runs across them. That is a minimum cut.
#include "passes/plan/MinCut.h"
#include "passes/plan/Plan.h"

namespace lamella::passes {

using namespace mlir;

namespace {

void setLayout(Value tensor, ir::LayoutAttr layout) {
  const Type type = ir::withLayout(tensor.getType(), layout);
  tensor.setType(type);
  tensor.getDefiningOp<ir::KernelOp>().root().setType(type);
  for (OpOperand &use : tensor.getUses())
    cast<ir::KernelOp>(use.getOwner()).getBody()->getArgument(use.getOperandNumber()).setType(type);
}

bool isWeight(OpOperand &use) {
  const Value argument = cast<ir::KernelOp>(use.getOwner()).getBody()->getArgument(use.getOperandNumber());
  return llvm::any_of(argument.getUses(), [](OpOperand &inner) {
    return isa<ir::ConvOp>(inner.getOwner()) && inner.getOperandNumber() > 0;
  });
}

} // namespace

bool hasOpenLayout(Value tensor) {
  auto writer = tensor.getDefiningOp<ir::KernelOp>();
  const ArrayRef<int64_t> shape = ir::shapeOf(tensor);
  return writer && !writer.getTile() && isa<OpResult>(writer.root()) && !ir::namedLayout(tensor.getType()) &&
         shape.size() >= 3 && shape.size() <= 5 && shape[1] > 1 && !ir::isOpen(tensor, 1) &&
         ir::product(shape.drop_front(2)) > 1 && llvm::all_of(tensor.getUses(), [](OpOperand &use) {
           auto reader = dyn_cast<ir::KernelOp>(use.getOwner());
           return reader && !reader.getTile() && !isWeight(use);
         });
}

void chooseLayouts(func::FuncOp function, Search &search) {
  auto blocked = [&](Value tensor) {
    return ir::LayoutAttr::blocked(function.getContext(), ir::rankOf(tensor), search.machine.width);
  };
  MinCut cut;
  llvm::MapVector<Value, size_t> tensors;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    if (kernel.getTile())
      continue;
    if (kernel.stored() && hasOpenLayout(kernel.stored()))
      tensors[kernel.stored()] = cut.add();

    // The best choice without channel lanes, and the best with them.
    const ArrayRef<Choice> choices = search.choices(kernel);
    std::array<const Choice *, 2> best{&choices.front(), &choices.front()};
    for (const Choice &choice : llvm::reverse(choices))
      best[choice.lanes == 1 ? 1 : 0] = &choice;
    const size_t node = cut.add();
    cut.addCost(node, best[0]->cycles, best[1]->cycles);

    const KernelCost model = search.modelOf(kernel);
    for (size_t index = 0; index <= kernel.getNumOperands(); ++index) {
      const Value tensor = index < kernel.getNumOperands() ? kernel.getOperand(index) : kernel.stored();
      if (!tensors.contains(tensor))
        continue;
      // Spare lanes are moved too, and a row-major tensor is the simpler one among equals.
      const double spare = double(ir::storedBytes(ir::withLayout(tensor.getType(), blocked(tensor))) -
                                  ir::storedBytes(tensor.getType()));
      std::array<std::array<double, 2>, 2> costs{};
      for (auto [row, choice] : llvm::zip_equal(costs, best))
        row = {model.reorderCycles(*choice, index, ir::LayoutAttr::of(tensor.getType())) / 2,
               (model.reorderCycles(*choice, index, blocked(tensor)) + spare / Machine::kFromL3) / 2 + 1};
      // Short rows of many channels are slow to read, even where they need no turning.
      costs[1][0] = std::max(costs[1][0], double(ir::countOf(tensor)) / double(2 * search.machine.width));
      cut.addCost(node, tensors[tensor], costs);
    }
  }
  const std::vector<bool> isBlocked = cut.solve();
  for (auto [tensor, node] : tensors)
    if (isBlocked[node])
      setLayout(tensor, blocked(tensor));
}

} // namespace lamella::passes
