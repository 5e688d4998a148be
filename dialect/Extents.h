// Shapes with open dimensions.
//
// A tensor's type has its shape at the dimensions' typical sizes, which is all that the planner needs, and
// which `shapeOf` gives. Where that shape may differ from call to call, the type's encoding holds the
// formulas. Whatever must hold at every size is therefore decided on `extentsOf`.
#pragma once

#include "lamella/Extent.h"

#include <llvm/Support/FormatVariadic.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/OpImplementation.h>

namespace lamella {

llvm::hash_code hash_value(const Extent &extent);
llvm::hash_code hash_value(const Extents &extents);

} // namespace lamella

namespace lamella::ir {

class ExtentAttr;
class ExtentsAttr;

Extents extentsOf(mlir::Type tensor);
inline Extents extentsOf(mlir::Value tensor) { return extentsOf(tensor.getType()); }
/// Those of the array that stores it in its layout.
Extents storedExtentsOf(mlir::Type tensor);

bool isOpen(mlir::Type tensor);
inline bool isOpen(mlir::Value tensor) { return isOpen(tensor.getType()); }
bool isOpen(mlir::Value tensor, int64_t axis);

/// Whether it holds one value at every size.
bool isSingle(mlir::Value tensor);

/// Whether an elementwise op repeats `operand` to give `result`. Only a fixed 1 repeats. Open extents that
/// meet on an axis are required to be equal, however they are spelled.
bool isBroadcast(mlir::Value operand, mlir::Value result);

/// Whether the op gives another result at other sizes, even from the same operands.
bool dependsOnSizes(mlir::Operation *op);

/// Those extents of the op's operands that no generator takes open: channel counts, and a weight's.
Extents extentsToFix(mlir::Operation *op);

/// With no layout, it is row-major.
mlir::RankedTensorType tensorType(const Extents &extents, mlir::Type dtype, mlir::Attribute layout = {});
/// The layout that the type names, or null.
mlir::Attribute namedLayout(mlir::Type tensor);
mlir::RankedTensorType withLayout(mlir::Type tensor, mlir::Attribute layout);

/// `extents` as broadcasting to `rank` axes sees them.
inline Extents alignedTo(int64_t rank, const Extents &extents) {
  return Extents(rank - extents.size(), 1).followedBy(extents);
}

struct Fraction {
  int64_t numerator, denominator;
};
/// The simplest fraction within `tolerance` of `number`, relatively, if it has small terms.
std::optional<Fraction> fractionNear(double number, double tolerance);

// The syntax is that of `2 * ((H=64 + 1) floordiv 2)`, where a dimension comes with its typical size.
mlir::FailureOr<Extent> parseExtent(mlir::AsmParser &parser);
void printExtent(mlir::AsmPrinter &printer, const Extent &extent);
mlir::ParseResult parseExtent(mlir::AsmParser &parser, ExtentAttr &attribute);
void printExtent(mlir::AsmPrinter &printer, mlir::Operation *, ExtentAttr attribute);
mlir::FailureOr<Extents> parseExtents(mlir::AsmParser &parser);
void printExtents(mlir::AsmPrinter &printer, const Extents &extents);
mlir::ParseResult parseExtents(mlir::AsmParser &parser, ExtentsAttr &attribute);
void printExtents(mlir::AsmPrinter &printer, mlir::Operation *, ExtentsAttr attribute);

} // namespace lamella::ir

template <typename T>
  requires std::same_as<T, lamella::Extent> || std::same_as<T, lamella::Extents>
struct llvm::format_provider<T> {
  static void format(const T &value, raw_ostream &stream, StringRef) { stream << value.str(); }
};
