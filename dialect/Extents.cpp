#include "dialect/Ops.h"

#include <llvm/ADT/TypeSwitch.h>

#include <cmath>

using namespace mlir;

llvm::hash_code lamella::hash_value(const Extent &extent) {
  return llvm::hash_combine(extent.typical(), extent.constantPart(), extent.complexity());
}

llvm::hash_code lamella::hash_value(const Extents &extents) {
  return llvm::hash_combine_range(extents.begin(), extents.end());
}

namespace lamella::ir {
namespace {

ExtentsAttr formulasOf(Type tensor) {
  return dyn_cast_or_null<ExtentsAttr>(cast<RankedTensorType>(tensor).getEncoding());
}

} // namespace

Extents extentsOf(Type tensor) {
  const ExtentsAttr formulas = formulasOf(tensor);
  return formulas ? formulas.getExtents() : Extents(cast<RankedTensorType>(tensor).getShape());
}

bool isOpen(Type tensor) { return bool(formulasOf(tensor)); }
bool isOpen(Value tensor, int64_t axis) { return isOpen(tensor) && !extentsOf(tensor)[axis].isFixed(); }
bool isSingle(Value tensor) { return countOf(tensor) == 1 && !isOpen(tensor); }

bool isBroadcast(Value operand, Value result) {
  if (!isOpen(operand) && !isOpen(result))
    return shapeOf(operand) != shapeOf(result);
  return !llvm::equal(extentsOf(operand), extentsOf(result),
                      [](const Extent &own, const Extent &whole) { return own != 1 || whole == 1; });
}

bool dependsOnSizes(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
             .Case([](SizeOp) { return true; })
             .Case([](SliceOp slice) { return !slice.getStart().isFixed(); })
             .Case([](PadOp pad) { return !pad.getBefore().isFixed(); })
             .Default(false) ||
         (!isa<ConstantOp>(op) && llvm::any_of(op->getResults(), [](Value x) { return isOpen(x); }));
}

Extents extentsToFix(Operation *op) {
  auto isOpenTensor = [](Type type) { return isa<RankedTensorType>(type) && isOpen(type); };
  if (llvm::none_of(op->getOperandTypes(), isOpenTensor))
    return {};
  auto whole = [&](size_t first) {
    Extents all;
    for (Value operand : op->getOperands().drop_front(first))
      all = all.followedBy(extentsOf(operand));
    return all;
  };
  auto channels = [&](size_t operand) { return extentsOf(op->getOperand(operand)).withoutFirst(1).first(1); };
  return llvm::TypeSwitch<Operation *, Extents>(op)
      .Case<ConvOp, DeconvOp>([&](auto) { return channels(0).followedBy(whole(1)); })
      .Case([&](WeightGradientOp) { return channels(0).followedBy(channels(1)); })
      .Case<MomentsOp, GroupNormOp, PixelShuffleOp>([&](auto) { return channels(0); })
      .Case([&](SoftmaxOp softmax) { return softmax.getGroups() > 1 ? channels(0) : Extents(); })
      .Case([&](LinearOp) { return whole(1); })
      .Case([&](PackFilterOp) { return whole(0); })
      .Default(Extents());
}

RankedTensorType tensorType(const Extents &extents, Type dtype, Attribute layout) {
  return RankedTensorType::get(extents.typical(), dtype,
                               extents.isFixed() ? layout
                                                 : ExtentsAttr::get(dtype.getContext(), extents, layout));
}

Attribute namedLayout(Type tensor) {
  const ExtentsAttr formulas = formulasOf(tensor);
  return formulas ? formulas.getLayout() : cast<RankedTensorType>(tensor).getEncoding();
}

RankedTensorType withLayout(Type tensor, Attribute layout) {
  auto type = cast<RankedTensorType>(tensor);
  return isOpen(type) ? tensorType(extentsOf(type), type.getElementType(), layout)
                      : type.cloneWithEncoding(layout);
}

std::optional<Fraction> fractionNear(double number, double tolerance) {
  constexpr int64_t kLargestTerm = 1 << 16;
  for (int64_t denominator = 1; denominator <= kLargestTerm; ++denominator) {
    const double scaled = number * double(denominator), numerator = std::round(scaled);
    if (!(std::abs(numerator) <= kLargestTerm))
      break;
    if (std::abs(scaled - numerator) <= tolerance * std::abs(scaled))
      return Fraction{int64_t(numerator), denominator};
  }
  return std::nullopt;
}

} // namespace lamella::ir
