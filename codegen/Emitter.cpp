#include "codegen/Emitter.h"

#include "dialect/Limits.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

SmallVector<Value> valuesOf(const Vectors &vectors) {
  return llvm::map_to_vector(vectors, [](Lanes lanes) { return lanes.value(); });
}

} // namespace

Emitter::Emitter(ModuleOp module, Block *body, ir::TargetAttr target)
    : target(target), width(target.getLanes()), f32(Float32Type::get(module.getContext())),
      pointer(LLVM::LLVMPointerType::get(module.getContext())), module(module),
      context{OpBuilder::atBlockEnd(body), UnknownLoc::get(module.getContext()), target} {}

Value Emitter::remembered(Key key, function_ref<Value()> emit) {
  if (Value found = known.lookup(key))
    return found;
  Value value = emit();
  knownInOrder.push_back(key);
  return known[key] = value;
}

Value Emitter::constant(TypedAttr value) {
  return remembered({value.getAsOpaquePointer(), nullptr, nullptr},
                    [&]() -> Value { return create<arith::ConstantOp>(value); });
}

Lanes Emitter::splat(double number) {
  return wrap(constant(DenseElementsAttr::get(vectorOf(f32), float(number))));
}

Lanes Emitter::ramp(const Index &first, int64_t step) {
  SmallVector<int32_t> values;
  for (int64_t lane = 0; lane < width; ++lane)
    values.push_back(int32_t(first.constantPart() + lane * step));
  Value steps = constant(builder().getI32VectorAttr(values));
  if (first.isConstant())
    return wrap(steps);
  Value scalar = create<arith::TruncIOp>(builder().getI32Type(), valueOf(first - first.constantPart()));
  return wrap(create<arith::AddIOp>(create<vector::BroadcastOp>(steps.getType(), scalar), steps));
}

Lanes Emitter::mask(int64_t first, const Index &last) {
  SmallVector<bool> possible;
  for (int64_t lane = 0; lane < width; ++lane)
    possible.push_back(lane >= first && lane < last.highest());
  Value upTo = constant(builder().getBoolVectorAttr(possible));
  if (last.isConstant())
    return wrap(upTo);
  Value limit = valueOf(last);
  Value below = remembered({this, limit.getAsOpaquePointer(), nullptr}, [&]() -> Value {
    return create<arith::CmpIOp>(arith::CmpIPredicate::slt, ramp(0).value(), ramp(last, 0).value());
  });
  return wrap(first == 0 ? below : shared<arith::AndIOp>(below, upTo));
}

Lanes Emitter::asFloats(const Index &number) {
  return wrap(create<vector::BroadcastOp>(vectorOf(f32), create<arith::SIToFPOp>(f32, valueOf(number))));
}

Index Emitter::indexOf(const Extent &formula) {
  return formula.evaluate<Index>(
      [&](const Extent::Factor &dimension) { return sizes.lookup(dimension.name); });
}

Index Emitter::countOf(const Extent &formula) { return indexOf(formula).between(1, ir::kMaxElements); }

Range Emitter::takeTile(Index &number, const Index &extent, int64_t tile) {
  const Index tiles = ceilDiv(extent, tile), rest = floorDiv(number, tiles);
  const Index start = bounded(valueOf(number - rest * tiles), 0, double(tiles.highest() - 1)) * tile;
  number = rest;
  return {start, min(extent - start, tile).between(1, tile)};
}

Value Emitter::valueOf(const Index &index) {
  auto number = [&](int64_t n) { return constant(builder().getI64IntegerAttr(n)); };
  Value sum;
  for (const Index::Term &term : index.variablePart()) {
    Value part = term.factor == 1 ? term.value : shared<arith::MulIOp>(term.value, number(term.factor));
    sum = sum ? shared<arith::AddIOp>(sum, part) : part;
  }
  if (!sum)
    return number(index.constantPart());
  return index.constantPart() == 0 ? sum : shared<arith::AddIOp>(sum, number(index.constantPart()));
}

Index Emitter::bounded(Value value, double lowest, double highest) {
  if (lowest == highest)
    return int64_t(lowest);
  const int64_t order = orders.try_emplace(value, orders.size()).first->second;
  return {*this, {value, order, 1, lowest, highest}};
}

// The constant part goes last, so that it becomes the instruction's displacement.
Value Emitter::address(Value base, Type dtype, const Index &offset) {
  Type element = builder().getIntegerType(8 * ir::elementBytes(dtype));
  for (const Index &part : {offset - offset.constantPart(), Index(offset.constantPart())}) {
    if (part.is(0))
      continue;
    Value amount = valueOf(part);
    base = remembered(
        {element.getAsOpaquePointer(), base.getAsOpaquePointer(), amount.getAsOpaquePointer()},
        [&]() -> Value { return create<LLVM::GEPOp>(pointer, element, base, ValueRange{amount}); });
  }
  return base;
}

void Emitter::fill(Block *block, function_ref<Vectors()> body) {
  const OpBuilder::InsertionGuard guard(builder());
  const size_t outer = knownInOrder.size();
  block->clear();
  builder().setInsertionPointToEnd(block);
  create<scf::YieldOp>(valuesOf(body()));
  while (knownInOrder.size() > outer)
    known.erase(knownInOrder.pop_back_val());
}

Vectors Emitter::wrapAll(ValueRange values) {
  Vectors vectors;
  for (Value value : values)
    vectors.push_back(wrap(value));
  return vectors;
}

Vectors Emitter::loop(const Index &count, const Vectors &carried,
                      function_ref<Vectors(const Index &, const Vectors &)> body) {
  if (count.highest() <= 1)
    return choose(1 <= count, [&] { return body(0, carried); }, [&] { return carried; });
  auto op = create<scf::ForOp>(valueOf(0), valueOf(count), valueOf(1), valuesOf(carried));
  fill(op.getBody(), [&] {
    return body(bounded(op.getInductionVar(), 0, double(count.highest() - 1)),
                wrapAll(op.getRegionIterArgs()));
  });
  return wrapAll(op.getResults());
}

void Emitter::loop(const Index &count, function_ref<void(const Index &)> body) {
  loop(count, {}, [&](const Index &i, const Vectors &) {
    body(i);
    return Vectors();
  });
}

void Emitter::loops(ArrayRef<Index> counts, function_ref<void(ArrayRef<Index>)> body) {
  if (counts.empty())
    return body({});
  loops(counts.drop_back(), [&](ArrayRef<Index> outer) {
    loop(counts.back(), [&](const Index &i) {
      SmallVector<Index> all(outer);
      all.push_back(i);
      body(all);
    });
  });
}

void Emitter::inSteps(const Range &range, int64_t step, function_ref<void(const Range &)> body) {
  loop(ceilDiv(range.size, step), [&](const Index &i) {
    body({range.start + i * step, range.size.isMultipleOf(step) ? step : min(range.size - i * step, step)});
  });
}

void Emitter::inRuns(const Range &range, int64_t length,
                     function_ref<void(const Index &, const Range &)> body) {
  const bool whole = range.start.isMultipleOf(length) && range.size.isMultipleOf(length);
  loop(range.runsTouched(length), [&](const Index &i) {
    const Index run = floorDiv(range.start, length) + i;
    body(run, whole ? Range{run * length, length} : range.within(run * length, (run + 1) * length));
  });
}

// A CPU looks only about a hundred instructions ahead, so a long chain of dependent ones leaves most of its
// units idle. Sorted by their depth in the chains, the ops of several vectors run side by side.
void Emitter::interleaved(function_ref<void()> body) {
  Block *block = builder().getInsertionBlock();
  Operation *before = block->empty() ? nullptr : &block->back();
  body();
  SmallVector<std::tuple<int64_t, size_t, Operation *>> ops;
  DenseMap<Operation *, int64_t> depths;
  int64_t lastWrite = 0;
  for (Operation &op :
       llvm::make_range(before ? std::next(before->getIterator()) : block->begin(), block->end())) {
    int64_t depth = 0;
    bool writes = false;
    op.walk([&](Operation *inner) {
      writes |= isa<LLVM::StoreOp, LLVM::MaskedStoreOp, LLVM::masked_scatter>(inner);
      for (Value operand : inner->getOperands())
        depth = std::max(depth, depths.lookup(operand.getDefiningOp()) + 1);
    });
    if (writes)
      depth = lastWrite = std::max(depth, lastWrite);
    depths[&op] = depth;
    ops.emplace_back(depth, ops.size(), &op);
  }
  llvm::sort(ops);
  for (auto [depth, order, op] : ops)
    op->moveBefore(block, block->end());
}

Value Emitter::holds(const Condition &condition) {
  const int64_t constant = condition.margin.constantPart();
  return create<arith::CmpIOp>(arith::CmpIPredicate::sge, valueOf(condition.margin - constant),
                               valueOf(-constant));
}

Condition Emitter::asCondition(Value test) {
  return 1 <= bounded(create<arith::ExtUIOp>(builder().getI64Type(), test), 0, 1);
}

void Emitter::when(ArrayRef<Condition> all, function_ref<void()> body, function_ref<void()> otherwise) {
  if (llvm::any_of(all, [](const Condition &condition) { return condition.margin.highest() < 0; }))
    return otherwise ? otherwise() : void();
  Value test;
  for (const Condition &condition : all)
    if (condition.margin.lowest() < 0)
      test = test ? create<arith::AndIOp>(test, holds(condition)) : holds(condition);
  if (!test)
    return body();
  auto op = create<scf::IfOp>(test, bool(otherwise));
  fill(op.thenBlock(), [&] { return body(), Vectors(); });
  if (otherwise)
    fill(op.elseBlock(), [&] { return otherwise(), Vectors(); });
}

Vectors Emitter::choose(const Condition &condition, function_ref<Vectors()> body,
                        function_ref<Vectors()> otherwise) {
  if (condition.margin.lowest() >= 0)
    return body();
  if (condition.margin.highest() < 0)
    return otherwise();
  // The results' types are known only once a branch has been emitted.
  Value test = holds(condition);
  auto *thenBlock = new Block, *elseBlock = new Block;
  fill(thenBlock, body);
  fill(elseBlock, otherwise);
  auto op = create<scf::IfOp>(thenBlock->back().getOperandTypes(), test, false, false);
  op.getThenRegion().push_back(thenBlock);
  op.getElseRegion().push_back(elseBlock);
  return wrapAll(op.getResults());
}

Value Emitter::table(DenseElementsAttr values) {
  StringAttr &name = tables[values];
  if (!name) {
    name = builder().getStringAttr("table" + Twine(module.getBody()->getOperations().size()));
    auto top = OpBuilder::atBlockBegin(module.getBody());
    LLVM::GlobalOp::create(top, context.location,
                           LLVM::LLVMArrayType::get(values.getElementType(), values.getNumElements()),
                           /*isConstant=*/true, LLVM::Linkage::Private, name, values, /*alignment=*/64);
  }
  return create<LLVM::AddressOfOp>(pointer, name);
}

Index Emitter::lookUp(ArrayRef<int32_t> values, const Index &position) {
  if (position.isConstant() && position.constantPart() >= 0 && position.constantPart() < std::ssize(values))
    return values[position.constantPart()];
  auto [lowest, highest] = std::ranges::minmax(values);
  if (lowest == highest)
    return lowest;
  Type i32 = builder().getI32Type();
  auto entry = create<LLVM::LoadOp>(i32, address(table(builder().getI32TensorAttr(values)), i32, position));
  return bounded(create<arith::ExtSIOp>(builder().getI64Type(), entry), lowest, highest);
}

Index Emitter::lookUp(ArrayRef<int64_t> values, const Index &position) {
  return lookUp(llvm::to_vector_of<int32_t>(values), position);
}

Value Emitter::onStack(ArrayRef<Value> values, int64_t room) {
  const Type i64 = builder().getI64Type();
  const Value array = create<LLVM::AllocaOp>(pointer, i64, valueOf(std::ssize(values) + room), 8);
  for (auto [position, value] : llvm::enumerate(values))
    create<LLVM::StoreOp>(value, address(array, i64, int64_t(position)));
  return array;
}

Index Emitter::numberAt(Value array, const Index &position) {
  const Type i64 = builder().getI64Type();
  return bounded(create<LLVM::LoadOp>(i64, address(array, i64, position)), 0, kAnyNumber);
}

void Emitter::setNumberAt(Value array, const Index &position, const Index &number) {
  create<LLVM::StoreOp>(valueOf(number), address(array, builder().getI64Type(), position));
}

int64_t Emitter::reserve(int64_t count) {
  return std::exchange(reserved, reserved + ir::roundUp(count, kLine));
}

} // namespace lamella::codegen
