#include "frontend/Dimensions.h"

#include "dialect/Limits.h"

#include <mlir/IR/AttrTypeSubElements.h>

namespace lamella::detail {

using mlir::func::FuncOp;

namespace {

Extents with(const Extents &extents, const Extent::Replacements &replacements) {
  return llvm::map_to_vector(extents, [&](const Extent &extent) { return extent.with(replacements); });
}

void substituteInAttributes(mlir::Operation *op, const Extent::Replacements &replacements) {
  mlir::MLIRContext *context = op->getContext();
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](ir::ExtentAttr old) { return ir::ExtentAttr::get(context, old.getExtent().with(replacements)); });
  replacer.addReplacement([&](ir::ExtentsAttr old) {
    return ir::ExtentsAttr::get(context, with(old.getExtents(), replacements), old.getLayout());
  });
  replacer.addReplacement([&](ir::PhasesAttr old) {
    return ir::PhasesAttr::get(context, old.getSize().with(replacements), old.getOffsets(), old.getTaps());
  });
  replacer.addReplacement([&](ir::RequirementAttr old) {
    return ir::RequirementAttr::get(context, old.getDemand(), old.getValue().with(replacements),
                                    old.getMessage());
  });
  for (mlir::NamedAttribute attribute : op->getAttrDictionary())
    if (!mlir::isa<mlir::TypeAttr, mlir::ElementsAttr>(attribute.getValue()))
      op->setAttr(attribute.getName(), replacer.replace(attribute.getValue()));
}

/// Moves all of `names` to the size nearest to `guess` that meets the requirements which `sizes` then decide.
bool search(llvm::ArrayRef<ir::RequirementAttr> requirements, llvm::ArrayRef<std::string> names,
            int64_t guess, Extent::Replacements &sizes) {
  constexpr int64_t kFurthest = 4096;
  Extent::Replacements trial = sizes;
  for (int64_t step = 0; step <= 2 * kFurthest; ++step) {
    const int64_t size = step % 2 == 1 ? guess + (step + 1) / 2 : guess - step / 2;
    for (const std::string &name : names)
      trial[name] = size;
    if (size >= 1 && llvm::all_of(requirements, [&](ir::RequirementAttr requirement) {
          const Extent value = requirement.getValue().with(trial);
          return !value.isFixed() || ir::holds(requirement, value.fixed());
        })) {
      sizes = trial;
      return true;
    }
  }
  return false;
}

} // namespace

mlir::LogicalResult substitute(FuncOp function, const Extent::Replacements &replacements) {
  if (replacements.empty())
    return mlir::success();
  for (mlir::BlockArgument argument : function.getArguments()) {
    const Extents extents = with(ir::extentsOf(argument), replacements);
    if (failed(ir::checkShape(extents.typical(), "an input", [&] { return emitError(argument.getLoc()); })))
      return mlir::failure();
    argument.setType(ir::tensorType(extents, ir::dtypeOf(argument), ir::namedLayout(argument.getType())));
  }
  function.setType(
      function.getFunctionType().clone(function.front().getArgumentTypes(), function.getResultTypes()));
  for (mlir::Operation &op : function.front()) {
    if (auto gradient = mlir::dyn_cast<ir::GradientOp>(op))
      for (auto [input, result] : llvm::zip_equal(gradient.getInputs(), gradient.getResults()))
        result.setType(ir::withLayout(input.getType(), {}));
    if (!mlir::isa<ir::ShapeInference>(op))
      continue;
    substituteInAttributes(&op, replacements);
    mlir::Value first = op.getResult(0);
    const mlir::Attribute layout = ir::namedLayout(first.getType());
    first.setType(ir::tensorType({}, ir::dtypeOf(first)));
    if (failed(ir::inferResultTypes(&op)))
      return mlir::failure();
    first.setType(ir::withLayout(first.getType(), layout));
  }
  return mlir::success();
}

void substituteInRequirements(FuncOp function, const Extent::Replacements &replacements) {
  if (!replacements.empty())
    substituteInAttributes(function, replacements);
}

mlir::LogicalResult checkDimensions(FuncOp function) {
  const Extents own = ir::dimensionsOf(function);
  std::optional<Extent> stranger;
  auto check = [&](const Extents &extents) {
    for (const Extent &extent : extents)
      for (const Extent &dimension : extent.dimensions())
        stranger = llvm::is_contained(own, dimension) ? stranger : dimension;
  };
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](ir::ExtentAttr attribute) { check({attribute.getExtent()}); });
  walker.addWalk([&](ir::ExtentsAttr attribute) { check(attribute.getExtents()); });
  walker.addWalk([&](ir::RequirementAttr attribute) { check({attribute.getValue()}); });
  walker.walk(function->getAttrDictionary());
  // Any other op's formulas reach its result's type.
  for (mlir::Operation &op : function.front()) {
    if (mlir::isa<ir::SizeOp, ir::SliceOp, ir::PadOp>(op))
      walker.walk(op.getAttrDictionary());
    for (mlir::Type type : op.getResultTypes())
      walker.walk(type);
  }
  if (stranger)
    return function.emitError("expected a dimension of this graph, found ")
           << stranger->name() << "=" << stranger->typical();
  return mlir::success();
}

Extent::Replacements forcedSizes(FuncOp function) {
  Extent::Replacements sizes;
  for (ir::RequirementAttr requirement : ir::requirementsOf(function))
    for (const Extent &value : {requirement.getValue(), -requirement.getValue()})
      if (const std::string name = (value - value.constantPart()).name();
          requirement.getDemand() == ir::Demand::zero && !name.empty())
        sizes.emplace(name, -value.constantPart());
  return sizes;
}

void checkTypicalSizes(FuncOp function) {
  for (ir::RequirementAttr requirement : ir::requirementsOf(function)) {
    const Extent value = requirement.getValue();
    if (ir::holds(requirement, value.typical()) ||
        (requirement.getDemand() == ir::Demand::not_empty && value.isFixed()))
      continue;
    std::string text;
    for (const ir::Message::Part &part : ir::messageOf(requirement).parts)
      text += std::holds_alternative<Extent>(part) ? std::to_string(std::get<Extent>(part).typical())
                                                   : std::get<std::string>(part);
    throw Error(text);
  }
}

// One dimension at a time, and failing that all but the batch together, which suits a square image.
Sizes sizesThatFit(FuncOp function, const Sizes &guesses) {
  const llvm::SmallVector<ir::RequirementAttr> requirements = ir::requirementsOf(function);
  Extent::Replacements settled = forcedSizes(function);
  for (const Extent &dimension : ir::dimensionsOf(function))
    if (!dimension.isFixed() && !guesses.contains(dimension.name()))
      settled[dimension.name()] = dimension.typical();

  Extent::Replacements found = settled;
  std::vector<std::string> large;
  bool fits = true;
  for (const auto &[name, guess] : guesses) {
    if (settled.contains(name))
      continue;
    fits = fits && search(requirements, name, guess, found);
    if (guess > 1)
      large.push_back(name);
    else
      settled[name] = guess;
  }
  if (!fits && !large.empty() && search(requirements, large, guesses.at(large.front()), settled))
    found = settled;

  Sizes sizes = guesses;
  for (auto &[name, size] : sizes)
    size = found.contains(name) ? std::clamp<int64_t>(found[name].fixed(), 1, kMaxOpenSize) : size;
  return sizes;
}

} // namespace lamella::detail
