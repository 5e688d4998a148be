#include "dialect/Requirements.h"

#include <mlir/IR/BuiltinOps.h>

using namespace mlir;

namespace lamella::ir {

Message::Message(const Extents &extents) : parts{"["} {
  for (const Extent &extent : extents) {
    if (parts.size() > 1)
      parts.emplace_back(", ");
    parts.emplace_back(extent);
  }
  parts.emplace_back("]");
}

Message::Message(StringRef format, std::initializer_list<Message> arguments) {
  for (const Message &argument : arguments) {
    const auto [before, after] = format.split("{}");
    parts.emplace_back(before.str());
    llvm::append_range(parts, argument.parts);
    format = after;
  }
  parts.emplace_back(format.str());
}

Requirements::Requirements(Operation *op, bool records)
    : function(records ? op->getParentOfType<func::FuncOp>() : nullptr), location(op->getLoc()) {}

LogicalResult Requirements::atLeast(const Extent &value, const Extent &least, Explain explain) {
  const Extent margin = value - least;
  if (margin.highest() < 0)
    return refute(explain);
  if (function && !margin.isAtLeast(0))
    record(Demand::not_negative, margin, explain);
  return success();
}

LogicalResult Requirements::equal(const Extent &a, const Extent &b, Explain explain) {
  const Extent difference = Extent::compare(a, b) < 0 ? b - a : a - b;
  if (difference.lowest() > 0 || difference.highest() < 0)
    return refute(explain);
  if (function && difference != 0)
    record(Demand::zero, difference, explain);
  return success();
}

LogicalResult Requirements::equal(const Extents &a, const Extents &b, Explain explain) {
  if (a.size() != b.size())
    return refute(explain);
  return success(
      llvm::equal(a, b, [&](const Extent &x, const Extent &y) { return succeeded(equal(x, y, explain)); }));
}

void Requirements::notEmpty(const Extent &extent, Explain explain) {
  if (function)
    for (const Extent &dimension : extent.dimensions())
      record(Demand::not_empty, dimension, explain);
}

LogicalResult Requirements::refute(Explain explain) {
  InFlightDiagnostic error = emitError(location);
  for (const Message::Part &part : explain().parts)
    error << (std::holds_alternative<Extent>(part) ? std::get<Extent>(part).str()
                                                   : std::get<std::string>(part));
  return error;
}

void Requirements::record(Demand demand, const Extent &value, Explain explain) {
  constexpr size_t kMostRequirements = 2000;
  SmallVector<Attribute> all;
  for (RequirementAttr earlier : requirementsOf(function)) {
    const Extent excess = value - earlier.getValue();
    if (earlier.getDemand() == demand &&
        (demand == Demand::not_negative ? excess.lowest() >= 0 : excess == 0))
      return;
    all.push_back(earlier);
  }
  if (all.size() == kMostRequirements)
    value.fixed();

  Builder builder(function);
  SmallVector<Attribute> message;
  std::string text = errorPrefix(location);
  for (const Message::Part &part : explain().parts) {
    const auto *extent = std::get_if<Extent>(&part);
    if (!extent || extent->isFixed())
      text += extent ? extent->str() : std::get<std::string>(part);
    else
      message.append({builder.getStringAttr(std::exchange(text, "")), builder.getAttr<ExtentAttr>(*extent)});
  }
  message.push_back(builder.getStringAttr(text));
  all.push_back(builder.getAttr<RequirementAttr>(demand, value, builder.getArrayAttr(message)));
  function->setAttr(kRequirementsAttr, builder.getArrayAttr(all));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): TableGen declares it
LogicalResult RequirementAttr::verify(function_ref<InFlightDiagnostic()> emitError, Demand, Extent,
                                      ArrayAttr message) {
  if (!llvm::all_of(message, llvm::IsaPred<StringAttr, ExtentAttr>))
    return emitError() << "expected a message of strings and extents";
  return success();
}

SmallVector<RequirementAttr> requirementsOf(func::FuncOp function) {
  SmallVector<RequirementAttr> all;
  if (auto list = function->getAttrOfType<ArrayAttr>(kRequirementsAttr))
    for (Attribute item : list)
      if (auto requirement = dyn_cast<RequirementAttr>(item))
        all.push_back(requirement);
  return all;
}

bool holds(RequirementAttr requirement, int64_t value) {
  const Demand demand = requirement.getDemand();
  return demand == Demand::zero ? value == 0 : value >= (demand == Demand::not_empty ? 1 : 0);
}

Message messageOf(RequirementAttr requirement) {
  Message message("");
  for (Attribute part : requirement.getMessage()) {
    if (auto text = dyn_cast<StringAttr>(part))
      message.parts.emplace_back(text.str());
    else
      message.parts.emplace_back(cast<ExtentAttr>(part).getExtent());
  }
  return {"{}, where {}", {message, sizesOf(requirement.getValue().dimensions())}};
}

Message sizesOf(const Extents &dimensions) {
  Message list("");
  for (const Extent &dimension : dimensions)
    list = {"{}{}{} = {}", {list, list.parts.size() > 1 ? ", " : "", dimension.name(), dimension}};
  return list;
}

Extents dimensionsOf(func::FuncOp function) {
  const auto dimensions = function->getAttrOfType<ExtentsAttr>(kDimensionsAttr);
  return dimensions ? dimensions.getExtents() : Extents();
}

void reportOpenExtent(Operation *op, const OpenExtentError &fault) {
  op->emitError(fault.what());
  op->getParentOfType<ModuleOp>()->setAttr(
      kMustFixAttr, Builder(op).getStrArrayAttr(llvm::to_vector_of<StringRef>(fault.dimensions)));
}

} // namespace lamella::ir
