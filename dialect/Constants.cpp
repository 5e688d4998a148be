// Verifying and reading `lamella.constant`.
#include "dialect/Constraints.h"

#include <mlir/IR/DialectResourceBlobManager.h>

using namespace mlir;

namespace lamella::ir {

LogicalResult ConstantOp::verify() {
  RankedTensorType type = typeOf(getResult());
  if (failed(checkTensorType(type, "the constant", [&] { return emitError(); })))
    return failure();
  if (!LayoutAttr::of(type).isPlain() && type.getNumElements() > 0)
    return refuse(*this, "expected a row-major constant, found layout {0}", LayoutAttr::of(type).tag());
  if (isOpen(type) && type.getNumElements() > 0)
    return refuse(*this, "expected a constant of fixed shape, found {0}", extentsOf(type));
  if (isa<DenseElementsAttr>(getValue()))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  if (!resource)
    return refuse(*this, "expected dense elements or a dense resource");
  const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    return refuse(*this, "resource '{0}' has no data", resource.getRawHandle().getKey());
  if (std::ssize(blob->getData()) != storedBytes(type))
    return refuse(*this, "expected {0} bytes in resource '{1}', found {2}", storedBytes(type),
                  resource.getRawHandle().getKey(), blob->getData().size());
  return success();
}

ArrayRef<char> rawData(ConstantOp constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
    return resource.getData();
  auto dense = cast<DenseElementsAttr>(constant.getValue());
  if (!dense.getElementType().isInteger(1))
    return dense.getRawData();
  // MLIR packs booleans into bits. An attribute of bytes lives as long as the context does.
  int64_t count = dense.isSplat() ? 1 : dense.size();
  SmallVector<int8_t> bytes(dense.value_begin<bool>(), dense.value_begin<bool>() + count);
  return DenseI8ArrayAttr::get(constant.getContext(), bytes).getRawData();
}

std::optional<double> splatValue(Value tensor) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (!constant)
    return std::nullopt;
  Type dtype = dtypeOf(tensor);
  ArrayRef<char> bytes = rawData(constant);
  if (std::ssize(bytes) != elementBytes(dtype))
    return std::nullopt;
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  APInt bits(bytes.size() * 8, word);
  if (auto real = dyn_cast<FloatType>(dtype))
    return APFloat(real.getFloatSemantics(), bits).convertToDouble();
  return bits.roundToDouble(dtype.isSignedInteger());
}

} // namespace lamella::ir
