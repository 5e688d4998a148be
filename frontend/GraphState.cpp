#include "frontend/GraphState.h"

#include "dialect/Limits.h"
#include "frontend/Compiler.h"

namespace lamella::detail {
namespace {

/// A constant of up to this many elements is written in its op, where a reader of the IR sees it.
constexpr int64_t kMaxInlineElements = 8;

Port portFor(llvm::StringRef name, mlir::Value value) {
  auto layout = ir::LayoutAttr::of(value.getType());
  ir::Shape stored = layout.storedShape(ir::shapeOf(value));
  return {.name = name.str(),
          .shape = ir::shapeOf(value).vec(),
          .dtype = dtypeFor(ir::dtypeOf(value)).value(),
          .layout = layout.isPlain() ? "" : layout.tag(),
          .storedShape = {stored.begin(), stored.end()},
          .bytes = ir::storedBytes(value.getType())};
}

std::string describeArray(mlir::Value value) {
  Port port = portFor("", value);
  return llvm::formatv("{0} {1}{2}{3}", dtypeName(port.dtype), formatShape(port.shape),
                       port.layout.empty() ? "" : " in ", port.layout);
}

mlir::ElementsAttr inlineElements(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes) {
  if (type.getElementType().isInteger(1))
    return mlir::DenseElementsAttr::get(type, llvm::SmallVector<bool>(bytes.begin(), bytes.end()));
  return mlir::DenseElementsAttr::getFromRawBuffer(type, bytes);
}

} // namespace

mlir::Type typeFor(mlir::MLIRContext *context, DType dtype) {
  mlir::Builder builder(context);
  switch (dtype) {
  case DType::f32:
    break;
  case DType::bf16:
    return builder.getBF16Type();
  case DType::f16:
    return builder.getF16Type();
  case DType::f8_e5m2:
    return builder.getType<mlir::Float8E5M2Type>();
  case DType::f8_e4m3:
    return builder.getType<mlir::Float8E4M3FNType>();
  case DType::s64:
  case DType::s32:
  case DType::s8:
  case DType::u8:
    return builder.getIntegerType(8 * dtypeBytes(dtype), dtype != DType::u8);
  case DType::boolean:
    return builder.getI1Type();
  }
  return builder.getF32Type();
}

std::optional<DType> dtypeFor(mlir::Type type) {
  for (DType dtype :
       llvm::enum_seq_inclusive(DType::f32, DType::boolean, llvm::force_iteration_on_noniterable_enum))
    if (typeFor(type.getContext(), dtype) == type)
      return dtype;
  return std::nullopt;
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

mlir::Value GraphState::addArgument(const std::string &name, mlir::RankedTensorType type,
                                    mlir::Location location) {
  errors.throwIfFailed(
      ir::checkTensorType(type, "input '" + name + "'", [&] { return emitError(location); }));
  unsigned number = main.getNumArguments();
  if (number == kMaxInputs)
    throw errorAt(location, llvm::formatv("a model may have up to {0} inputs", kMaxInputs));
  if (!inputNames.insert(name).second)
    throw errorAt(location, "there are two inputs named '" + name + "'");
  mlir::NamedAttrList attributes;
  attributes.set(ir::kNameAttr, mlir::StringAttr::get(&context, name));
  errors.throwIfFailed(main.insertArgument(number, type, attributes.getDictionary(&context), location));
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
    ports.push_back(
        portFor(main.getArgAttrOfType<mlir::StringAttr>(argument.getArgNumber(), ir::kNameAttr), argument));
  return ports;
}

std::vector<Port> GraphState::outputs() const {
  std::vector<Port> ports;
  for (const Result &result : results) {
    ports.push_back(portFor(result.name, result.value));
    ports.back().overwrites = result.overwrites;
  }
  return ports;
}

mlir::OwningOpRef<mlir::ModuleOp> GraphState::finished() {
  if (results.empty())
    throw errorAt(main.getLoc(), "the model has no outputs");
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
