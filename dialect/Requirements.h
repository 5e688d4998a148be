// What a model needs of its open dimensions. Each call checks it.
#pragma once

#include "dialect/Ops.h"

#include <variant>

namespace lamella::ir {

/// On a function: its `RequirementAttr`s, in the order of the nodes.
constexpr llvm::StringLiteral kRequirementsAttr = "lamella.requirements";
/// On a function: an `ExtentsAttr` of the dimensions whose sizes a call gives. One that has been fixed is a
/// number.
constexpr llvm::StringLiteral kDimensionsAttr = "lamella.dimensions";
/// On a module whose passes have failed: the names of the dimensions that cannot stay open.
constexpr llvm::StringLiteral kMustFixAttr = "lamella.must_fix";

/// Text with extents in it, whose values may be known only at a call.
class Message {
public:
  using Part = std::variant<std::string, Extent>;

  Message(std::string text) : parts{std::move(text)} {} // NOLINT(google-explicit-constructor)
  Message(const char *text) : parts{text} {}            // NOLINT(google-explicit-constructor)
  Message(StringRef text) : parts{text.str()} {}        // NOLINT(google-explicit-constructor)
  Message(const Extent &extent) : parts{extent} {}      // NOLINT(google-explicit-constructor)
  Message(const Extents &extents);                      // NOLINT(google-explicit-constructor)
  template <std::integral T> Message(T number) : parts{Extent(int64_t(number))} {} // NOLINT
  /// Each `{}` in `format` takes the next argument.
  Message(StringRef format, std::initializer_list<Message> arguments);

  std::vector<Part> parts;
};

/// Takes one op's conditions. Each is proved, or refuted and reported as an error, or left for the call.
class Requirements {
public:
  /// With `records`, those that are left are added to the op's function.
  Requirements(Operation *op, bool records);
  Requirements(mlir::func::FuncOp function, mlir::Location location)
      : function(function), location(location) {}

  using Explain = llvm::function_ref<Message()>;
  mlir::LogicalResult atLeast(const Extent &value, const Extent &least, Explain explain);
  mlir::LogicalResult equal(const Extent &a, const Extent &b, Explain explain);
  mlir::LogicalResult equal(const Extents &a, const Extents &b, Explain explain);
  /// For an op whose result is not empty where `extent` is.
  void notEmpty(const Extent &extent, Explain explain);

private:
  mlir::LogicalResult refute(Explain explain);
  void record(Demand demand, const Extent &value, Explain explain);

  mlir::func::FuncOp function;
  mlir::Location location;
};

SmallVector<RequirementAttr> requirementsOf(mlir::func::FuncOp function);
/// Whether it holds where its value is `value`.
bool holds(RequirementAttr requirement, int64_t value);
/// The whole error, for sizes that fail it.
Message messageOf(RequirementAttr requirement);
/// "H = 5, W = 7"
Message sizesOf(const Extents &dimensions);

/// Empty for a function that has none.
Extents dimensionsOf(mlir::func::FuncOp function);

/// Reports that the passes cannot leave these dimensions open, and marks the module.
void reportOpenExtent(Operation *op, const OpenExtentError &fault);

} // namespace lamella::ir
