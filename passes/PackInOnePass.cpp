// Weights that change between calls are packed in every one, and a training step packs each twice. On its way
// a weight may have its channels swapped and its taps dealt into phases, by a kernel of its own, and then be
// transformed for Winograd. All of that is one matrix for each axis of a filter.
#include "passes/PackInOnePass.h"

#include "dialect/Winograd.h"

namespace lamella::passes {

using namespace mlir;

namespace {

/// The transform is straight-line code along each axis, and a few dozen filters must fit in the cache.
constexpr int64_t kMostAlongAxis = 64, kMostInFilter = 1024;

bool hasSmallFilters(Value weight) {
  if (ir::isOpen(weight))
    return false;
  const ArrayRef<int64_t> filter = ir::shapeOf(weight).drop_front(2);
  return ir::product(filter) <= kMostInFilter &&
         llvm::all_of(filter, [](int64_t n) { return n <= kMostAlongAxis; });
}

/// A weight as a function of `source`.
struct Recipe {
  Value source;
  bool swapsChannels = false;
  SmallVector<ir::Matrix> matrices;

  /// Moves `source` back past one op, if that is one that a recipe can express.
  bool absorbOp() {
    Operation *op = source.getDefiningOp();
    auto taps = dyn_cast_or_null<ir::TapsOp>(op);
    auto transpose = dyn_cast_or_null<ir::TransposeOp>(op);
    if (taps && taps.getAxis() >= 2 && taps.getCombiner() == ir::Combiner::sum &&
        hasSmallFilters(taps.getInput()))
      multiplyBy(taps);
    else if (transpose && transpose.getPerm()[0] == 1 && transpose.getPerm()[1] == 0 &&
             llvm::is_sorted(transpose.getPerm().drop_front(2)))
      swapsChannels = !swapsChannels;
    else if (!isa_and_nonnull<ir::ReorderOp>(op) || ir::isOpen(op->getOperand(0)))
      return false;
    source = op->getOperand(0);
    return true;
  }

  void multiplyBy(ir::TapsOp taps) {
    for (std::vector<double> &row : matrices[taps.getAxis() - 2]) {
      std::vector<double> product(ir::shapeOf(taps.getInput())[taps.getAxis()]);
      for (auto [entry, index] : llvm::enumerate(taps.getIndices()))
        product[index] +=
            row[entry / taps.tapCount()] * (taps.getWeights() ? (*taps.getWeights())[entry] : 1);
      row = std::move(product);
    }
  }

  /// Moves `source` back past a whole kernel, or not at all.
  void absorbKernel() {
    auto kernel = source.getDefiningOp<ir::KernelOp>();
    if (!kernel || kernel.moments())
      return;
    Recipe inside{kernel.root(), swapsChannels, matrices};
    while (inside.absorbOp())
      ;
    if (isa<BlockArgument>(inside.source))
      *this = {ir::outside(inside.source), inside.swapsChannels, inside.matrices};
  }
};

Attribute attributeOf(Builder &builder, const ir::Matrix &matrix) {
  SmallVector<double> entries;
  for (const std::vector<double> &row : matrix)
    llvm::append_range(entries, row);
  const auto type =
      RankedTensorType::get({std::ssize(matrix), std::ssize(matrix.front())}, builder.getF64Type());
  return DenseElementsAttr::get(type, ArrayRef(entries));
}

} // namespace

Value packInOnePass(OpBuilder &builder, Value weight, Attribute layout) {
  if (!hasSmallFilters(weight))
    return {};
  Recipe recipe{weight, false, llvm::map_to_vector(ir::shapeOf(weight).drop_front(2), ir::identityMatrix)};
  while (recipe.absorbOp())
    ;
  recipe.absorbKernel();

  const Location location = builder.getUnknownLoc();
  const Type dtype = ir::dtypeOf(recipe.source);
  const ArrayRef<int64_t> shape = ir::shapeOf(recipe.source);
  Value filters = ir::build<ir::ReshapeOp>(builder, location, dtype, recipe.source,
                                           ir::Shape{shape[0], shape[1], ir::product(shape.drop_front(2))});
  if (recipe.swapsChannels)
    filters = ir::build<ir::TransposeOp>(builder, location, dtype, filters, ir::Shape{1, 0, 2});
  return ir::PackFilterOp::create(
      builder, location, RankedTensorType::get(ir::shapeOf(weight), builder.getF32Type(), layout), filters,
      builder.getArrayAttr(llvm::map_to_vector(
          recipe.matrices, [&](const ir::Matrix &matrix) { return attributeOf(builder, matrix); })));
}

} // namespace lamella::passes
