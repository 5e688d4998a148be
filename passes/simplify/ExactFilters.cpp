#include "passes/simplify/Rules.h"

namespace lamella::passes::simplify {

// Filters that each sum to exactly zero are made by hand, as Sobel's and Laplace's are, of small whole
// numbers or halves. On pixels a direct sum of their products is exact, however far from zero the pixels lie.
// Winograd's error would follow the pixels' size, and not that of the edges which are the result.
Value keepEdgeFiltersDirect(Rewriter &rewriter, ConvOp conv) {
  auto weight = conv.getWeight().getDefiningOp<ConstantOp>();
  if (!weight || conv.getAlgorithm() != Algorithm::automatic || !dtypeOf(weight).isF32() ||
      countOf(weight) == 0 || splatValue(weight))
    return nullptr;
  const int64_t length = countOf(weight) / shapeOf(weight)[0];
  const char *bytes = rawData(weight).data();
  double sum = 0;
  for (int64_t index = 0, count = countOf(weight); index < count; ++index) {
    float tap = 0;
    std::memcpy(&tap, bytes + index * sizeof tap, sizeof tap);
    sum += tap;
    if ((index + 1) % length == 0 && sum != 0)
      return nullptr;
  }
  return rewriter.clone(conv, conv.getOperands(),
                        [](Operation *copy) { cast<ConvOp>(copy).setAlgorithm(Algorithm::direct); });
}

} // namespace lamella::passes::simplify
