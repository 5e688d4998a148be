// The constraints of the ops that ask for gradients and compute them.
#include "dialect/Constraints.h"
#include "dialect/Kernel.h"

using namespace mlir;

namespace lamella::ir {

LogicalResult GradientOp::verify() {
  if (getSeeds().size() != getOutputs().size())
    return refuse(*this, "expected a gradient for each of {0} outputs, found {1}", getOutputs().size(),
                  getSeeds().size());
  if (getNumResults() != getInputs().size())
    return refuse(*this, "expected a result for each of {0} inputs, found {1}", getInputs().size(),
                  getNumResults());
  Requirements needs(*this, /*records=*/false);
  for (auto [output, seed] : llvm::zip_equal(getOutputs(), getSeeds()))
    if (failed(expectShape(needs, "gradient", seed, extentsOf(output))))
      return failure();
  for (auto [input, result] : llvm::zip_equal(getInputs(), getResults())) {
    if (!isa<FloatType>(dtypeOf(input)))
      return refuse(*this, "expected {0} to hold floats, since integers have no gradient",
                    describe("tensor", input));
    if (result.getType() != withLayout(input.getType(), {}))
      return refuse(*this, "expected a row-major result with the shape and dtype of {0}, found {1}",
                    describe("tensor", input), result.getType());
  }
  return success();
}

FailureOr<Extents> WeightGradientOp::inferShape(Requirements &needs) {
  if (failed(expectMinRank(*this, "input", getInput(), 2)))
    return failure();
  const ArrayRef<int64_t> input = shapeOf(getInput()), gradient = shapeOf(getGradient());
  // The batch, and a 0 for each other axis.
  auto outline = [](Value x) { return extentsOf(x).first(1).followedBy(Extents(rankOf(x), 0)); };
  if (failed(needs.equal(outline(getGradient()), outline(getInput()), [&] {
        return Message("expected {} to have the rank and the batch of {}, which is {}, found {}",
                       {describe("gradient", getGradient()), describe("input", getInput()),
                        extentsOf(getInput()), extentsOf(getGradient())});
      })))
    return failure();
  const size_t axes = input.size() - 2;
  if (failed(expectPerAxis(*this, "a kernel", getKernel(), axes, 1, kMaxElements)) ||
      failed(expectPerAxis(*this, "a stride", getStride(), axes, 1, kMaxStep)) ||
      failed(expectPerAxis(*this, "a dilation", getDilation(), axes, 1, kMaxStep)) ||
      failed(expectPerAxis(*this, "padding", getBefore(), axes, -kMaxStep, kMaxStep)) ||
      failed(expectInRange(*this, "groups", getGroups(), 1, kMaxElements)) ||
      failed(expectInRange(*this, "parts", getParts().value_or(1), 1, kMaxStep)) ||
      (getBlock() && failed(expectPerAxis(*this, "a block", *getBlock(), axes + 1, 1, kMaxElements))))
    return failure();
  if (input[1] % getGroups() != 0 || gradient[1] % getGroups() != 0)
    return refuse(*this, "{0} groups do not divide both the {1} input channels and the {2} output channels",
                  getGroups(), input[1], gradient[1]);

  Shape shape{gradient[1], input[1] / getGroups()};
  shape.append(getKernel().begin(), getKernel().end());
  if (!getParts())
    return Extents(shape);
  if (failed(checkShape(shape, "the weight", [&] { return emitError(); })))
    return failure();
  return Extents{*getParts(), shape[0], product(ArrayRef(shape).drop_front())};
}

} // namespace lamella::ir
