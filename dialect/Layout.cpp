// Layouts: their tags, and the sizes that they imply.
#include "dialect/Constraints.h"

#include <mlir/IR/DialectImplementation.h>

using namespace mlir;

namespace lamella::ir {
namespace {

constexpr StringRef kGenericLetters = "abcdefgh";
static_assert(kGenericLetters.size() == kMaxRank);

/// The letter of each axis in the familiar tags. Empty for a rank that has none.
StringRef familiarLetters(size_t rank) {
  return rank == 3 ? "ncw" : rank == 4 ? "nchw" : rank == 5 ? "ncdhw" : "";
}

Shape rowMajor(int64_t rank) { return llvm::to_vector(llvm::seq(rank)); }

/// Batch first, the spatial axes in order, and the channels, blocked or not, before or after them.
bool isFamiliar(LayoutAttr layout) {
  ArrayRef<int64_t> order = layout.getOrder();
  if (familiarLetters(order.size()).empty() || (layout.getBlock() > 1 && layout.getBlockAxis() != 1))
    return false;
  return llvm::is_sorted(order) || (order.back() == 1 && llvm::is_sorted(order.drop_back()));
}

bool isPermutation(ArrayRef<int64_t> order) {
  return std::ranges::is_permutation(order, rowMajor(std::ssize(order)));
}

Extents storedExtents(LayoutAttr layout, const Extents &extents) {
  Extents stored;
  stored.reserve(extents.size() + 1);
  for (int64_t axis : layout.getOrder())
    stored.push_back(ceilDiv(extents[axis], axis == layout.getBlockAxis() ? layout.getBlock() : 1));
  if (layout.getBlock() > 1)
    stored.emplace_back(layout.getBlock());
  return stored;
}

} // namespace

LogicalResult LayoutAttr::verify(EmitError emitError, ArrayRef<int64_t> order, int64_t blockAxis,
                                 int64_t block) {
  if (std::ssize(order) > kMaxRank || !isPermutation(order))
    return emitError() << "expected an order of up to " << kMaxRank << " axes, found " << listed(order);
  if (block < 1 || block > kMaxBlock)
    return emitError() << "expected a block from 1 to " << kMaxBlock << ", found " << block;
  if (block == 1 ? blockAxis != 0 : !llvm::is_contained(order, blockAxis))
    return emitError() << "a block of " << block << " cannot lie on axis " << blockAxis;
  return success();
}

LayoutAttr LayoutAttr::blocked(MLIRContext *context, int64_t rank, int64_t block) {
  bool hasBlock = block > 1 && rank > 1;
  return get(context, rowMajor(rank), hasBlock ? 1 : 0, hasBlock ? block : 1);
}

LayoutAttr LayoutAttr::of(Type type) {
  auto tensor = llvm::cast<RankedTensorType>(type);
  if (auto layout = llvm::dyn_cast_or_null<LayoutAttr>(namedLayout(tensor)))
    return layout;
  return blocked(type.getContext(), tensor.getRank(), 1);
}

LayoutAttr LayoutAttr::fromTag(MLIRContext *context, StringRef tag) {
  StringRef axes = tag.take_while(llvm::isAlpha), suffix = tag.drop_front(axes.size());
  StringRef letters = axes.starts_with("n") ? familiarLetters(axes.size()) : kGenericLetters;
  Shape order;
  for (char letter : axes)
    order.push_back(static_cast<int64_t>(letters.find(llvm::toLower(letter))));
  if (!isPermutation(order))
    return {};
  auto capitals = llvm::count_if(axes, llvm::isUpper);
  if (capitals == 0 && suffix.empty())
    return get(context, order, 0, 1);

  int64_t block = 0;
  if (capitals != 1 || suffix.consumeInteger(10, block) || block < 2 || block > kMaxBlock)
    return {};
  int64_t blockAxis = order[axes.find_if(llvm::isUpper)];
  return suffix == letters.substr(blockAxis, 1) ? get(context, order, blockAxis, block) : LayoutAttr();
}

std::string LayoutAttr::tag() const {
  StringRef letters = isFamiliar(*this) ? familiarLetters(getOrder().size()) : kGenericLetters;
  bool hasBlock = getBlock() > 1;
  std::string text;
  for (int64_t axis : getOrder())
    text += hasBlock && axis == getBlockAxis() ? llvm::toUpper(letters[axis]) : letters[axis];
  if (hasBlock)
    text += std::to_string(getBlock()) + letters[getBlockAxis()];
  return text;
}

bool LayoutAttr::isPlain() const { return getBlock() == 1 && llvm::is_sorted(getOrder()); }

Shape LayoutAttr::storedShape(ArrayRef<int64_t> shape) const {
  return Shape(ArrayRef(storedExtents(*this, shape).fixed()));
}

Extents storedExtentsOf(Type tensor) { return storedExtents(LayoutAttr::of(tensor), extentsOf(tensor)); }

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  SMLoc position = parser.getCurrentLocation();
  StringRef tag; // stays empty for rank 0
  (void)parser.parseOptionalKeyword(&tag);
  if (parser.parseGreater())
    return {};
  LayoutAttr layout = fromTag(parser.getContext(), tag);
  if (!layout)
    parser.emitError(position, "expected a layout such as nhwc, nChw16c or Acdb32a, found '") << tag << "'";
  return layout;
}

void LayoutAttr::print(AsmPrinter &printer) const { printer << '<' << tag() << '>'; }

int64_t elementBytes(Type dtype) { return (dtype.getIntOrFloatBitWidth() + 7) / 8; }

int64_t storedBytes(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return ShapedType::getNumElements(LayoutAttr::of(type).storedShape(type.getShape())) *
         elementBytes(type.getElementType());
}

} // namespace lamella::ir
