#include "passes/fuse/Fuse.h"

namespace lamella::passes {

using namespace mlir;

namespace {

Value sliced(ir::ConvOp conv, Value tensor, int64_t axis, int64_t start, const Extent &size, int64_t step) {
  OpBuilder builder(conv);
  return ir::build<ir::SliceOp>(builder, conv.getLoc(), ir::dtypeOf(tensor), tensor, axis, start, size, step);
}

} // namespace

// Tap t reads the inputs from t·dilation − before, in steps of the stride. Under a dilation wider than the
// image, as in a segmenter's pyramid, the outer taps read nothing but padding. A strided axis that is left
// with one tap and no padding reads only every s-th input.
void trimConv(ir::ConvOp conv) {
  if (conv.getPhases() || conv.getAlgorithm() == ir::Algorithm::winograd || ir::countOf(conv) == 0)
    return;
  SmallVector<int64_t> strides(conv.getStride()), befores(conv.getBefore()), afters(conv.getAfter());
  for (auto [index, stride, before, after] : llvm::enumerate(strides, befores, afters)) {
    const int64_t axis = int64_t(index) + 2, dilation = conv.getDilation()[index],
                  taps = conv.kernelShape()[index];
    const Extent outputs = ir::extentsOf(conv)[axis], inputs = ir::extentsOf(conv.getInput())[axis];
    int64_t first = 0, last = taps - 1;
    for (; first < last && before >= dilation && ((outputs - 1) * stride).highest() < before; ++first)
      before -= dilation;
    for (; first < last && after >= dilation && (last - first) * dilation - before >= inputs.highest();
         --last)
      after -= dilation;
    if (last - first + 1 < taps)
      conv.getWeightMutable().assign(sliced(conv, conv.getWeight(), axis, first, last - first + 1, 1));
    if (first == last && stride > 1 && before == 0 && after == 0)
      conv.getInputMutable().assign(
          sliced(conv, conv.getInput(), axis, 0, outputs, std::exchange(stride, 1)));
  }
  conv.setStride(strides);
  conv.setBefore(befores);
  conv.setAfter(afters);
}

} // namespace lamella::passes
