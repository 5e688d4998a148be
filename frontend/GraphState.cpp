#include "frontend/GraphState.h"

#include "dialect/Kernel.h"
#include "dialect/Limits.h"
#include "frontend/Compiler.h"
#include "frontend/Dimensions.h"

namespace lamella::detail {
namespace {

/// A constant of up to this many elements is written in its op, where a reader of the IR sees it.
constexpr int64_t kMaxInlineElements = 8;

std::vector<std::string> formulasOf(const Extents &extents) {
  std::vector<std::string> formulas;
  llvm::transform(extents, std::back_inserter(formulas), [](const Extent &extent) { return extent.str(); });
  return formulas;
}

Port portFor(llvm::StringRef name, mlir::Value value, mlir::Type declared) {
  auto layout = ir::LayoutAttr::of(value.getType());
  Port port{.name = name.str(),
            .dtype = dtypeFor(ir::dtypeOf(value)).value(),
            .layout = layout.isPlain() ? "" : layout.tag()};
  setArray(port, value.getType());
  if (ir::isOpen(declared)) {
    port.extents = formulasOf(ir::extentsOf(declared));
    port.storedExtents = formulasOf(ir::storedExtentsOf(declared));
  }
  return port;
}

std::string describeArray(mlir::Value value) {
  Port port = portFor("", value, value.getType());
  return llvm::formatv("{0} {1}{2}{3}", dtypeName(port.dtype), ir::extentsOf(value),
                       port.layout.empty() ? "" : " in ", port.layout);
}

mlir::Type typeWith(mlir::Type tensor, llvm::function_ref<Extent(const Extent &)> change) {
  return ir::tensorType(llvm::map_to_vector(ir::extentsOf(tensor), change),
                        mlir::cast<mlir::RankedTensorType>(tensor).getElementType(), ir::namedLayout(tensor));
}

Extent::Replacements sizesOfSpecialised(const std::vector<Dimension> &dimensions) {
  Extent::Replacements sizes;
  for (const Dimension &dimension : dimensions)
    if (!dimension.isOpen())
      sizes[dimension.name] = dimension.typical;
  return sizes;
}

mlir::ElementsAttr inlineElements(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes) {
  if (type.getElementType().isInteger(1))
    return mlir::DenseElementsAttr::get(type, llvm::SmallVector<bool>(bytes.begin(), bytes.end()));
  return mlir::DenseElementsAttr::getFromRawBuffer(type, bytes);
}

} // namespace

void setArray(Port &port, mlir::Type tensor) {
  port.shape = mlir::cast<mlir::RankedTensorType>(tensor).getShape().vec();
  const ir::Shape stored = ir::LayoutAttr::of(tensor).storedShape(port.shape);
  port.storedShape.assign(stored.begin(), stored.end());
  port.bytes = ir::storedBytes(tensor);
}

bool markSpecialised(std::vector<Dimension> &dimensions, const OpenExtentError &fault) {
  const auto [place, reason] = llvm::StringRef(fault.what()).split("error: ");
  bool found = false;
  for (Dimension &dimension : dimensions) {
    if (dimension.isOpen() && llvm::is_contained(fault.dimensions, dimension.name)) {
      dimension.whySpecialised = reason.empty() ? place : reason;
      found = true;
    }
  }
  return found;
}

GraphState::GraphState() {
  loadDialects(context);
  context.printOpOnDiagnostic(false);
  reset(mlir::ModuleOp::create(position()));
}

void GraphState::reset(mlir::OwningOpRef<mlir::ModuleOp> empty) {
  module = std::move(empty);
  auto builder = mlir::OpBuilder::atBlockBegin(module->getBody());
  main = mlir::func::FuncOp::create(builder, module->getLoc(), "main", builder.getFunctionType({}, {}));
  main.addEntryBlock();
}

Value GraphState::wrap(mlir::Value value) {
  Value wrapped;
  wrapped.graph = shared_from_this();
  wrapped.handle = value.getAsOpaquePointer();
  return wrapped;
}

Extent GraphState::addDimension(const std::string &name, std::optional<int64_t> typical, int64_t guess) {
  constexpr size_t kMaxDimensions = 256;
  if (name.empty() || (typical && (*typical < 1 || *typical > kMaxOpenSize)))
    throw errorAt(position(),
                  llvm::formatv("expected a name, and a typical size from 1 to {0}, found {1}={2}",
                                kMaxOpenSize, name, typical.value_or(guess)));
  if (auto known = std::ranges::find(dimensions, name, &Dimension::name); known != dimensions.end())
    return Extent::dimension(name, known->typical);
  if (dimensions.size() == kMaxDimensions)
    throw errorAt(position(), llvm::formatv("a model may have up to {0} open dimensions", kMaxDimensions));

  const auto fixed = std::ranges::find(specialised, name, &Dimension::name);
  const Dimension &added =
      dimensions.emplace_back(fixed == specialised.end() ? Dimension{name, typical.value_or(guess)} : *fixed);
  if (!typical && added.isOpen())
    guesses[name] = guess;
  const Extent extent = Extent::dimension(name, added.typical);
  main->setAttr(ir::kDimensionsAttr,
                ir::ExtentsAttr::get(&context, ir::dimensionsOf(main).followedBy({resolved(extent)}), {}));
  return extent;
}

void GraphState::chooseTypicalSizes() {
  if (guesses.empty())
    return;
  Extent::Replacements moved;
  for (const auto &[name, size] : sizesThatFit(main, guesses))
    if (std::exchange(std::ranges::find(dimensions, name, &Dimension::name)->typical, size) != size)
      moved[name] = Extent::dimension(name, size);
  guesses.clear();
  substituteInRequirements(main, moved);
  errors.throwIfFailed(substitute(main, moved));
}

Extent GraphState::resolved(const Extent &extent) const {
  return specialised.empty() ? extent : extent.with(sizesOfSpecialised(specialised));
}

mlir::Value GraphState::addArgument(const std::string &name, mlir::RankedTensorType type,
                                    mlir::Location location) {
  errors.throwIfFailed(
      ir::checkTensorType(type, "input '" + name + "'", [&] { return emitError(location); }));
  const mlir::Type actual = typeWith(type, [&](const Extent &extent) { return resolved(extent); });
  unsigned number = main.getNumArguments();
  if (number == kMaxInputs)
    throw errorAt(location, llvm::formatv("a model may have up to {0} inputs", kMaxInputs));
  if (!inputNames.insert(name).second)
    throw errorAt(location, "there are two inputs named '" + name + "'");
  mlir::NamedAttrList attributes;
  attributes.set(ir::kNameAttr, mlir::StringAttr::get(&context, name));
  errors.throwIfFailed(main.insertArgument(number, actual, attributes.getDictionary(&context), location));
  declaredTypes.push_back(type);
  return main.getArgument(number);
}

void GraphState::addResult(const std::string &name, mlir::Value value, std::optional<size_t> overwrites,
                           mlir::Location location) {
  if (overwrites) {
    if (*overwrites >= main.getNumArguments())
      throw errorAt(location, "output '" + name + "' overwrites an input that does not exist");
    mlir::Value input = main.getArgument(*overwrites);
    llvm::StringRef inputName = main.getArgAttrOfType<mlir::StringAttr>(*overwrites, ir::kNameAttr);
    if (describeArray(input) != describeArray(value))
      throw errorAt(location,
                    llvm::formatv("output '{0}' is {1}, and cannot overwrite input '{2}', which is {3}", name,
                                  describeArray(value), inputName, describeArray(input)));
    for (const Result &other : results)
      if (other.overwrites == overwrites)
        throw errorAt(location, llvm::formatv("outputs '{0}' and '{1}' both overwrite input '{2}'",
                                              other.name, name, inputName));
  }
  if (!outputNames.insert(name).second)
    throw errorAt(location, "there are two outputs named '" + name + "'");
  results.push_back({name, value, overwrites});
}

mlir::Value GraphState::addConstant(const Tensor &tensor, const std::string &name) {
  errors.throwIfFailed(ir::checkShape(tensor.shape(), name.empty() ? "a constant" : "weight '" + name + "'",
                                      [&] { return emitError(position()); }));
  auto type = mlir::RankedTensorType::get(tensor.shape(), typeFor(&context, tensor.dtype()));
  llvm::ArrayRef bytes(static_cast<const char *>(tensor.data()), tensor.bytes());
  mlir::ElementsAttr value;
  if (tensor.count() <= kMaxInlineElements) {
    value = inlineElements(type, bytes);
  } else {
    // The deleter's copy of the tensor is what keeps the bytes alive.
    mlir::AsmResourceBlob blob(
        bytes, dtypeBytes(tensor.dtype()), [tensor](void *, size_t, size_t) {},
        /*dataIsMutable=*/false);
    value = mlir::DenseResourceElementsAttr::get(type, "blob" + std::to_string(namesMade["blob"]++),
                                                 std::move(blob));
  }
  mlir::OpBuilder atEnd = builder();
  auto constant = ir::ConstantOp::create(atEnd, position(), type, value);
  if (!name.empty())
    constant->setAttr(ir::kNameAttr, atEnd.getStringAttr(name));
  return constant;
}

mlir::Value GraphState::addNumber(double number) {
  auto rounded = static_cast<float>(number);
  return addConstant(Tensor::borrow({}, &rounded), "");
}

ir::LayoutAttr GraphState::callerLayout(const std::string &tag, int64_t rank, const std::string &subject) {
  if (tag.empty())
    return {};
  if (rank < 3 || rank > 5)
    throw errorAt(position(),
                  llvm::formatv("{0} has rank {1}, but a layout needs rank 3, 4 or 5", subject, rank));
  std::string spatial = llvm::StringRef("dhw").take_back(rank - 2).str();
  std::vector<std::string> tags{"nc" + spatial, "n" + spatial + "c"};
  for (const char *block : {"4c", "8c", "16c"})
    tags.push_back("nC" + spatial + block);
  if (!llvm::is_contained(tags, tag))
    throw errorAt(position(),
                  llvm::formatv("{0} has rank {1}, so expected one of the layouts {2}, found '{3}'", subject,
                                rank, llvm::join(tags, ", "), tag));
  return tag == tags.front() ? ir::LayoutAttr() : ir::LayoutAttr::fromTag(&context, tag);
}

std::vector<Port> GraphState::inputs() {
  std::vector<Port> ports;
  for (mlir::BlockArgument argument : main.getArguments())
    ports.push_back(portFor(main.getArgAttrOfType<mlir::StringAttr>(argument.getArgNumber(), ir::kNameAttr),
                            argument, declaredTypes[argument.getArgNumber()]));
  return ports;
}

std::vector<Port> GraphState::outputs() const {
  std::vector<Port> ports;
  for (const Result &result : results) {
    ports.push_back(portFor(result.name, result.value, result.value.getType()));
    ports.back().overwrites = result.overwrites;
  }
  return ports;
}

mlir::OwningOpRef<mlir::ModuleOp> GraphState::asWritten() {
  if (results.empty())
    throw errorAt(SourcePosition{file}, "the model has no outputs");
  mlir::IRMapping copies;
  mlir::OwningOpRef<mlir::ModuleOp> copy = mlir::cast<mlir::ModuleOp>(module.get()->clone(copies));
  auto function = mlir::cast<mlir::func::FuncOp>(copies.lookup(main.getOperation()));
  auto atEnd = mlir::OpBuilder::atBlockEnd(&function.front());

  llvm::SmallVector<mlir::Value> values;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  for (const Result &result : results) {
    values.push_back(copies.lookup(result.value));
    mlir::NamedAttrList list;
    list.set(ir::kNameAttr, atEnd.getStringAttr(result.name));
    if (result.overwrites)
      list.set(ir::kOverwritesAttr, atEnd.getI64IntegerAttr(static_cast<int64_t>(*result.overwrites)));
    attributes.push_back(list.getDictionary(&context));
  }
  auto terminator = mlir::func::ReturnOp::create(atEnd, function.getLoc(), values);
  function.setFunctionType(atEnd.getFunctionType(function.getArgumentTypes(), terminator.getOperandTypes()));
  function.setAllResultAttrs(attributes);
  return copy;
}

mlir::OwningOpRef<mlir::ModuleOp> GraphState::finished(const std::vector<Dimension> &wanted) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = asWritten();
  auto function = copy->lookupSymbol<mlir::func::FuncOp>(ir::kMainName);
  errors.throwIfFailed(checkDimensions(function));
  const Extent::Replacements fixed = sizesOfSpecialised(wanted);
  errors.throwIfFailed(substitute(function, fixed));
  substituteInRequirements(function, fixed);
  checkTypicalSizes(function);
  errors.throwIfFailed(substitute(function, forcedSizes(function)));
  function.setType(function.getFunctionType().clone(function.getArgumentTypes(),
                                                    function.front().getTerminator()->getOperandTypes()));
  return copy;
}

mlir::Location GraphState::position() { return locationOf(&context, scopes.back().position); }

mlir::Location GraphState::scopeLocation() {
  const std::string &name = scopes.back().name;
  return name.empty() ? position() : mlir::NameLoc::get(mlir::StringAttr::get(&context, name), position());
}

mlir::Location GraphState::nodeLocation(llvm::StringRef kind, const Node &node) {
  std::string name = node.name.empty() ? scopes.back().name : node.name;
  if (name.empty())
    name = kind.str() + std::to_string(namesMade[kind]++);
  SourcePosition place = scopes.back().position;
  if (place.file.empty())
    place = {node.caller.file_name(), node.caller.line(), node.caller.column()};
  return mlir::NameLoc::get(mlir::StringAttr::get(&context, name), locationOf(&context, place));
}

} // namespace lamella::detail
