#include "passes/fuse/Fuse.h"

namespace lamella::passes {

using namespace mlir;

// Each part has loops of its own, and LLVM's time grows with the square of a function's length. A run leaves
// room in its kernel for an op or two on each part.
void splitWideConcat(ir::ConcatOp concat) {
  constexpr size_t kMostParts = 64, kRun = 32;
  OpBuilder builder(concat);
  while (concat.getNumOperands() > kMostParts) {
    SmallVector<Value> runs;
    for (ValueRange left = concat.getInputs(); !left.empty();
         left = left.drop_front(std::min(kRun, left.size())))
      runs.push_back(ir::build<ir::ConcatOp>(builder, concat.getLoc(), ir::dtypeOf(concat),
                                             left.take_front(kRun), concat.getAxis()));
    concat.getInputsMutable().assign(runs);
  }
}

} // namespace lamella::passes
