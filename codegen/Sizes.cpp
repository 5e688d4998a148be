#include "codegen/Sizes.h"

#include "dialect/Limits.h"
#include "dialect/Requirements.h"
#include "runtime/Abi.h"

#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

/// Visits each open dimension, with its size as the caller gave it.
void forEachSize(Emitter &emitter, func::FuncOp function, Value sizes,
                 function_ref<void(const std::string &name, Value size)> body) {
  const Type i64 = emitter.builder().getI64Type();
  for (auto [position, dimension] : llvm::enumerate(ir::dimensionsOf(function)))
    if (!dimension.isFixed())
      body(dimension.name(),
           emitter.create<LLVM::LoadOp>(i64, emitter.address(sizes, i64, int64_t(position))));
}

/// Writes the reason for refusing some sizes, or else their arrays.
///
/// The formulas hold for sizes of at least 1. Where one is 0, every extent that depends on it is 0, and
/// nothing runs, so the outputs must all be empty.
class MeasureEmitter {
public:
  MeasureEmitter(ModuleOp module, Block *body, func::FuncOp function)
      : module(module), function(function), emitter(module, body, ir::TargetAttr::of(function)),
        i64(emitter.builder().getI64Type()), arrays(body->getArgument(1)), needs(body->getArgument(2)) {
    forEachSize(emitter, function, body->getArgument(0), [&](const std::string &name, Value size) {
      given[name] = size;
      // Clamped in two steps, since the bounds of an Index could not describe any i64.
      const Value atLeast0 = emitter.create<arith::MaxSIOp>(size, emitter.valueOf(0));
      clamped[name] = emitter.bounded(emitter.create<arith::MinSIOp>(atLeast0, emitter.valueOf(kMaxOpenSize)),
                                      0, kMaxOpenSize);
      emitter.sizes[name] = max(clamped[name], 1);
    });
  }

  // Each refusal overwrites the one before, so they are written from the last to the first.
  void emit() {
    result = emitter.create<LLVM::AllocaOp>(emitter.pointer, emitter.pointer, emitter.valueOf(1), 8);
    emitter.create<LLVM::StoreOp>(emitter.create<LLVM::ZeroOp>(emitter.pointer), result);
    refuseFilledOutputs();
    const SmallVector<ir::RequirementAttr> requirements = ir::requirementsOf(function);
    for (ir::RequirementAttr requirement : llvm::reverse(requirements))
      check(requirement);
    refuseLargeTensors();
    for (const auto &[name, size] : given)
      refuseIf(emitter.create<arith::CmpIOp>(arith::CmpIPredicate::ugt, size, emitter.valueOf(kMaxOpenSize)),
               ir::Message("error: expected a size from 0 to {} for {}, found {}",
                           {std::to_string(kMaxOpenSize), name, Extent::dimension(name, 1)}));

    const WorkspaceEdges edges(function);
    const Index bytes = emitter.numberAt(edges.emit(emitter), edges.top());
    storeField(needs, offsetof(lamella_needs, shared_bytes),
               bytes * isFilled(ir::dimensionsOf(function)) + abi::kAlignment + abi::kSlackBytes);
    const Value null = emitter.create<LLVM::ZeroOp>(emitter.pointer);
    emitter.when(emitter.asCondition(emitter.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, arrays, null)),
                 [&] {
                   for (auto [port, type] : llvm::enumerate(
                            llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes())))
                     describe(port * sizeof(lamella_array), type);
                 });
    emitter.create<LLVM::ReturnOp>(ValueRange{emitter.create<LLVM::LoadOp>(emitter.pointer, result)});
  }

private:
  /// 0 if a dimension of one of these is 0, and otherwise 1.
  Index isFilled(const Extents &extents) {
    Index all = 1;
    for (const Extent &extent : extents)
      for (const Extent &dimension : extent.dimensions())
        all = min(all, clamped[dimension.name()]);
    return all;
  }

  Value field(Value record, size_t offset) {
    return emitter.address(record, emitter.builder().getI8Type(), int64_t(offset));
  }
  void storeField(Value record, size_t offset, const Index &value) {
    emitter.create<LLVM::StoreOp>(emitter.valueOf(value), field(record, offset));
  }

  void describe(size_t start, Type type) {
    auto storeAll = [&](size_t offset, const Extents &extents) {
      Index count = 1;
      for (auto [axis, extent] : llvm::enumerate(extents)) {
        const Index value = emitter.indexOf(extent) * isFilled({extent});
        storeField(arrays, start + offset + axis * sizeof(int64_t), value);
        count = count * value;
      }
      return count;
    };
    storeAll(offsetof(lamella_array, shape), ir::extentsOf(type));
    const Index count = storeAll(offsetof(lamella_array, stored_shape), ir::storedExtentsOf(type));
    storeField(arrays, start + offsetof(lamella_array, bytes),
               count * ir::elementBytes(cast<RankedTensorType>(type).getElementType()));
  }

  void check(ir::RequirementAttr requirement) {
    const Index value = emitter.indexOf(requirement.getValue()), filled = isFilled({requirement.getValue()});
    const Condition fails = requirement.getDemand() == ir::Demand::not_empty ? filled <= 0
                            : requirement.getDemand() == ir::Demand::zero
                                ? (1 <= filled) & (1 <= max(value, -value))
                                : (1 <= filled) & (value < 0);
    emitter.when(fails, [&] { refuse(ir::messageOf(requirement)); });
  }

  void refuseFilledOutputs() {
    for (auto [number, type] : llvm::enumerate(function.getResultTypes())) {
      const Extents shape = ir::extentsOf(type);
      if (llvm::is_contained(shape, 0))
        continue;
      const StringRef name = function.getResultAttrOfType<StringAttr>(number, ir::kNameAttr);
      emitter.when({isFilled(ir::dimensionsOf(function)) <= 0, 1 <= isFilled(shape)}, [&] {
        refuse(ir::Message("error: a size of 0 gives empty outputs, but '{}' would not be empty, where {}",
                           {name, allSizes()}));
      });
    }
  }

  // In f64, which cannot overflow. An extent that has is derived from a tensor that is refused itself.
  void refuseLargeTensors() {
    llvm::SetVector<Type> types(llvm::from_range, function.getArgumentTypes());
    function.walk([&](Operation *op) { types.insert_range(op->getResultTypes()); });
    const FloatType f64 = emitter.builder().getF64Type();
    auto number = [&](double value) -> Value {
      return emitter.create<arith::ConstantOp>(emitter.builder().getF64FloatAttr(value));
    };
    Value largest = number(0);
    for (Type type : types) {
      if (!ir::isOpen(type))
        continue;
      Value count = number(1);
      for (const Extent &extent : ir::extentsOf(type))
        count = emitter.create<arith::MulFOp>(
            count, emitter.create<arith::SIToFPOp>(f64, emitter.valueOf(emitter.indexOf(extent))));
      largest = emitter.create<arith::SelectOp>(
          emitter.create<arith::CmpFOp>(arith::CmpFPredicate::OGT, count, largest), count, largest);
    }
    refuseIf(emitter.create<arith::CmpFOp>(arith::CmpFPredicate::OGT, largest, number(ir::kMaxElements)),
             ir::Message("error: a tensor would pass the limit of 2^{} elements, where {}",
                         {llvm::Log2_64(ir::kMaxElements), allSizes()}));
  }

  ir::Message allSizes() {
    return ir::sizesOf(llvm::filter_to_vector(ir::dimensionsOf(function), std::not_fn(&Extent::isFixed)));
  }

  void refuseIf(Value test, const ir::Message &message) {
    emitter.when(emitter.asCondition(test), [&] { refuse(message); });
  }

  void refuse(const ir::Message &message) {
    const Value room = field(needs, offsetof(lamella_needs, message));
    SmallVector<Value> arguments{room, emitter.valueOf(int64_t(sizeof(lamella_needs::message))), {}};
    SmallVector<int8_t> format;
    for (const ir::Message::Part &part : message.parts) {
      if (const auto *extent = std::get_if<Extent>(&part)) {
        llvm::append_range(format, StringRef("%lld"));
        const auto own = given.find(extent->name());
        arguments.push_back(own != given.end() ? own->second : emitter.valueOf(emitter.indexOf(*extent)));
        continue;
      }
      for (char letter : std::get<std::string>(part))
        format.append(letter == '%' ? 2 : 1, letter == '\0' ? ' ' : letter);
    }
    format.push_back(0);
    arguments[2] = emitter.table(DenseElementsAttr::get(
        RankedTensorType::get({std::ssize(format)}, emitter.builder().getI8Type()), ArrayRef(format)));
    emitter.create<LLVM::CallOp>(snprintf(), arguments);
    emitter.create<LLVM::StoreOp>(room, result);
  }

  LLVM::LLVMFuncOp snprintf() {
    if (auto declared = module.lookupSymbol<LLVM::LLVMFuncOp>("snprintf"))
      return declared;
    auto builder = OpBuilder::atBlockBegin(module.getBody());
    return LLVM::LLVMFuncOp::create(builder, module.getLoc(), "snprintf",
                                    LLVM::LLVMFunctionType::get(builder.getI32Type(),
                                                                {emitter.pointer, i64, emitter.pointer},
                                                                /*isVarArg=*/true));
  }

  ModuleOp module;
  func::FuncOp function;
  Emitter emitter;
  const Type i64;
  const Value arrays, needs;
  Value result;
  std::map<std::string, Value> given;
  std::map<std::string, Index> clamped;
};

} // namespace

void bindSizes(Emitter &emitter, func::FuncOp function, Value sizes) {
  forEachSize(emitter, function, sizes, [&](const std::string &name, Value size) {
    emitter.sizes[name] = emitter.bounded(size, 1, kMaxOpenSize);
  });
}

Condition isNotEmpty(Emitter &emitter, func::FuncOp function, Value sizes) {
  Condition all{0};
  forEachSize(emitter, function, sizes, [&](const std::string &, Value size) {
    all = all & (1 <= emitter.bounded(size, 0, kMaxOpenSize));
  });
  return all;
}

WorkspaceEdges::WorkspaceEdges(func::FuncOp function) : edges{0} {
  auto add = [&](int64_t offset, const Extent &bytes) {
    if (offset < 0 || bytes == 0)
      return;
    const Buffer buffer{offset, ceilDiv(bytes, abi::kAlignment) * abi::kAlignment};
    edges.insert(edges.end(), {offset, offset + buffer.bytes.typical()});
    if (std::vector<Buffer> &buffers = ending[edges.back()]; !llvm::is_contained(buffers, buffer))
      buffers.push_back(buffer);
  };
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    for (auto [result, offset] : llvm::zip(kernel.getResults(), *kernel.getOffsets()))
      add(offset, ir::storedExtentsOf(result.getType()).product() * ir::elementBytes(ir::dtypeOf(result)));
    add(kernel.getOffsets()->back(), ir::partialSumBytes(kernel));
  }
  llvm::sort(edges);
  edges.erase(llvm::unique(edges), edges.end());
}

int64_t WorkspaceEdges::numberAt(int64_t offset) const {
  return llvm::lower_bound(edges, offset) - edges.begin();
}

// A loop over a table, so that the code grows only with the number of different sizes. An edge at which
// nothing ends has a row of no bytes, which brings it up to the edge before.
Value WorkspaceEdges::emit(Emitter &emitter) const {
  llvm::SetVector<Value> sizes;
  llvm::DenseMap<Value, int64_t> sizeNumbers;
  SmallVector<int64_t> rowEnds, rowStarts, rowSizes;
  auto addRow = [&](int64_t end, const Buffer &buffer) {
    const Value bytes = emitter.valueOf(emitter.indexOf(buffer.bytes));
    rowEnds.push_back(numberAt(end));
    rowStarts.push_back(numberAt(buffer.start));
    rowSizes.push_back(sizeNumbers.try_emplace(bytes, sizes.size()).first->second);
    sizes.insert(bytes);
  };
  for (int64_t edge : edges) {
    const auto buffers = ending.find(edge);
    for (const Buffer &buffer : buffers == ending.end() ? std::vector<Buffer>{{0, 0}} : buffers->second)
      addRow(edge, buffer);
  }

  const Value bytes = emitter.onStack(sizes.getArrayRef()),
              offsets = emitter.onStack({emitter.valueOf(0)}, top());
  emitter.setNumberAt(offsets, top(), 0);
  emitter.loop(std::ssize(rowEnds), [&](const Index &row) {
    const Index end = emitter.numberAt(offsets, emitter.lookUp(rowStarts, row)) +
                      emitter.numberAt(bytes, emitter.lookUp(rowSizes, row));
    const Index reached = max(emitter.numberAt(offsets, top()), end);
    emitter.setNumberAt(offsets, emitter.lookUp(rowEnds, row), reached);
    emitter.setNumberAt(offsets, top(), reached);
  });
  emitter.setNumberAt(offsets, top(), ceilDiv(emitter.numberAt(offsets, top()), kPage) * kPage);
  return offsets;
}

void emitMeasure(ModuleOp module, StringRef name, func::FuncOp function) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  const Type pointer = LLVM::LLVMPointerType::get(builder.getContext());
  auto measure = LLVM::LLVMFuncOp::create(builder, module.getLoc(), name,
                                          LLVM::LLVMFunctionType::get(pointer, {pointer, pointer, pointer}));
  MeasureEmitter(module, measure.addEntryBlock(builder), function).emit();
}

} // namespace lamella::codegen
