#include "codegen/View.h"

#include "codegen/Convert.h"
#include "codegen/Shuffle.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace lamella::codegen {

using namespace mlir;

Point Point::movedTo(int64_t axis, const Index &coordinate) const {
  Point moved = *this;
  moved.at[axis] = coordinate;
  return moved;
}

View View::of(Emitter &emitter, Value base, Type tensor) {
  const auto type = cast<RankedTensorType>(tensor);
  const ir::LayoutAttr layout = ir::LayoutAttr::of(type);
  View view{base, type.getElementType()};
  view.strides.resize(type.getRank());
  if (layout.getBlock() > 1) {
    view.blockAxis = layout.getBlockAxis();
    view.block = layout.getBlock();
  }
  const Extents extents = ir::extentsOf(type);
  Extent blocks = 1;
  for (int64_t axis : llvm::reverse(layout.getOrder())) {
    view.strides[axis] = emitter.countOf(blocks) * view.block;
    blocks *= ceilDiv(extents[axis], axis == view.blockAxis ? view.block : 1);
  }
  return view;
}

View View::inScratch(Emitter &emitter, const Box &box, int64_t lanes, Type dtype, bool joinsRows) {
  dtype = dtype ? dtype : emitter.f32;
  const int64_t perWord = int64_t(sizeof(float)) / ir::elementBytes(dtype), line = kLine * perWord;
  // Loops step through pixels when the lanes hold channels, and through channels otherwise. A step of a
  // multiple of four lines would use only a quarter of the cache's sets, so it gets one line more.
  auto spread = [&](int64_t stride) { return stride % (4 * line) == 0 ? stride + line : stride; };

  View view{.base = emitter.scratch, .dtype = dtype, .hasSlack = true, .isPadded = !joinsRows};
  view.strides.resize(box.size(), 1);
  int64_t stride = lanes == kNoAxis ? 1 : ir::roundUp(box[lanes].capacity(), joinsRows ? 1 : emitter.width);
  stride = lanes == kChannelAxis ? spread(stride) : stride;
  for (int64_t axis = std::ssize(box) - 1; axis >= 0; --axis) {
    if (axis != lanes) {
      stride = axis == kChannelAxis ? spread(stride) : stride;
      view.strides[axis] = stride;
      stride = ir::roundUp(stride * box[axis].capacity(), joinsRows ? emitter.width : 1);
    }
    view.offset = view.offset - box[axis].start * view.strides[axis];
  }
  view.offset = view.offset + emitter.reserve(ir::ceilDiv(stride, perWord)) * perWord;
  return view;
}

View View::inWords(int64_t axis) const {
  const int64_t perWord = int64_t(sizeof(float)) / ir::elementBytes(dtype);
  View words = *this;
  words.dtype = Float32Type::get(dtype.getContext());
  words.offset = floorDiv(offset, perWord);
  for (auto [index, stride] : llvm::enumerate(words.strides))
    if (int64_t(index) != axis || axis == blockAxis)
      stride = floorDiv(stride, perWord);
  if (axis == blockAxis) {
    words.block = block / perWord;
    words.blockAxis = words.block > 1 ? axis : kNoAxis;
  }
  return words;
}

View View::rearranged(const Index &newOffset, SmallVector<Index, 5> newStrides) const {
  View view = *this;
  view.offset = newOffset;
  view.strides = std::move(newStrides);
  return view;
}

Index View::offsetOf(ArrayRef<Index> at) const {
  Index sum = offset;
  for (auto [axis, coordinate, stride] : llvm::enumerate(at, strides)) {
    if (int64_t(axis) == blockAxis)
      sum = sum + floorDiv(coordinate, block) * stride + coordinate % block;
    else
      sum = sum + coordinate * stride;
  }
  return sum;
}

namespace {

/// One vector's worth of a view, in its stored type.
class Access {
public:
  Access(Emitter &emitter, const View &view, const Point &point)
      : emitter(emitter), view(view), point(point), width(emitter.width), element(storageType(view.dtype)),
        vector(emitter.vectorOf(element)), alignment(ir::elementBytes(view.dtype)) {}

  Value load() {
    if (isScalar())
      return emitter.create<vector::BroadcastOp>(vector, read(element, addressOfLane(0)));
    if (const SmallVector<Run> found = runs(); found.size() == 1) {
      // A block is stored whole, whatever the number of channels.
      return loadRun(addressOfLane(0), view.hasSlack || onBlockedAxis() ? width : point.count);
    } else if (isInWholeRuns(found)) {
      return loadInParts(found);
    } else if (!found.empty()) {
      Value merged = zeros();
      for (auto [first, last] : found)
        merged = maskedLoad(addressOfLane(first), emitter.mask(first, min(point.count, last)), merged);
      return merged;
    }
    // Up to here, loading every vector in the span and shuffling beats a gather.
    constexpr int64_t kWidestShuffle = 4;
    if (const Index stride = laneStride(); !onBlockedAxis() && stride.isConstant() &&
                                           stride.constantPart() > 1 &&
                                           stride.constantPart() <= kWidestShuffle)
      return loadStrided(stride.constantPart());
    return emitter.create<LLVM::masked_gather>(vector, laneAddresses(), emitter.mask(0, point.count).value(),
                                               ValueRange{zeros()}, alignment);
  }

  void store(Value values) {
    const SmallVector<Run> found = point.lanes == kNoAxis ? SmallVector<Run>() : runs();
    const bool padded = found.size() == 1 && view.isPadded && view.offsetOf(point.at).isMultipleOf(width);
    if (!padded && isScalar()) {
      emitter.create<LLVM::StoreOp>(emitter.create<vector::ExtractOp>(values, 0), addressOfLane(0),
                                    alignment);
    } else if (found.empty()) {
      emitter.create<LLVM::masked_scatter>(values, laneAddresses(), emitter.mask(0, point.count).value(),
                                           alignment);
    } else if (found.size() == 1) {
      Value address = addressOfLane(0);
      const Index count = padded ? width : point.count;
      emitter.when(
          {width <= count, view.isStreamed ? isAligned(address) : Condition{-1}},
          [&] {
            emitter.create<LLVM::StoreOp>(values, address, width * alignment, false, /*isNonTemporal=*/true);
          },
          [&] {
            emitter.when(
                isWhole(count), [&] { emitter.create<LLVM::StoreOp>(values, address, alignment); },
                [&] { maskedStore(values, address, emitter.mask(0, point.count)); });
          });
    } else if (isInWholeRuns(found)) {
      const Value mask = emitter.mask(0, point.count).value();
      for (const Run &run : found)
        emitter.create<LLVM::MaskedStoreOp>(partOf(values, run), addressOfRun(run), partOf(mask, run),
                                            alignment);
    } else {
      for (auto [first, last] : found)
        maskedStore(values, addressOfLane(first), emitter.mask(first, min(point.count, last)));
    }
  }

private:
  /// Lanes [first, last) are neighbours in memory.
  struct Run {
    int64_t first, last;
  };

  bool isScalar() const { return point.lanes == kNoAxis || point.count.highest() == 1; }
  bool onBlockedAxis() const { return point.lanes == view.blockAxis; }
  Index laneStride() const { return view.strides[point.lanes] * point.step; }

  /// Empty where the lanes are scattered, or where only the run would tell.
  SmallVector<Run> runs() const {
    if (!onBlockedAxis())
      return laneStride().is(1) ? SmallVector<Run>{{0, width}} : SmallVector<Run>();
    const int64_t granule = std::gcd(view.block, width);
    const std::optional<int64_t> phase = point.at[point.lanes].remainder(granule);
    if (point.step != 1 || !phase)
      return {};
    SmallVector<Run> found;
    for (int64_t edge = -*phase; edge < width; edge += granule)
      found.push_back({std::max<int64_t>(edge, 0), std::min(edge + granule, width)});
    return found;
  }

  bool isInWholeRuns(ArrayRef<Run> found) const {
    return !found.empty() && found.front().last == std::gcd(view.block, width);
  }

  /// A run past the count stands on the last one before it. Even a masked access is a hundred times as slow
  /// on a page that is not mapped.
  Value addressOfRun(const Run &run) {
    const int64_t length = run.last - run.first;
    const Index lane = min(max(floorDiv(point.count - 1, length), 0), run.first / length) * length;
    return emitter.address(view.base, view.dtype,
                           view.offsetOf(point.movedTo(point.lanes, point.at[point.lanes] + lane).at));
  }

  Value partOf(Value whole, const Run &run) {
    return emitter.create<vector::ShuffleOp>(whole, whole, llvm::to_vector(llvm::seq(run.first, run.last)));
  }

  Value loadInParts(ArrayRef<Run> found) {
    const int64_t lanes = found.back().last - found.front().first;
    if (found.size() == 1)
      return read(VectorType::get(lanes, element), addressOfRun(found.front()));
    const Value low = loadInParts(found.take_front(found.size() / 2));
    const Value high = loadInParts(found.drop_front(found.size() / 2));
    return emitter.create<vector::ShuffleOp>(low, high, llvm::to_vector(llvm::seq(lanes)));
  }

  /// The address at which a vector would start, for `lane` to land on its element.
  Value addressOfLane(int64_t lane) {
    const Point moved =
        lane == 0 ? point
                  : point.movedTo(point.lanes, point.at[point.lanes] + min(max(point.count - 1, 0), lane));
    return emitter.address(view.base, view.dtype, view.offsetOf(moved.at) - lane);
  }

  Value laneAddresses() {
    auto widened = [&](Lanes lanes) -> Value {
      return emitter.create<arith::ExtSIOp>(emitter.vectorOf(emitter.builder().getI64Type()), lanes.value());
    };
    auto times = [&](Value lanes, const Index &factor) -> Value {
      return emitter.create<arith::MulIOp>(
          lanes, emitter.create<vector::BroadcastOp>(lanes.getType(), emitter.valueOf(factor)));
    };
    Value base = addressOfLane(0), offsets;
    if (onBlockedAxis()) {
      // Each block's edge that a lane lies past adds a block's stride, less the block itself.
      Lanes inBlock = emitter.ramp(point.at[point.lanes] % view.block, point.step);
      Lanes edges = inBlock.emit<arith::DivUIOp>(inBlock.value(), emitter.ramp(view.block, 0).value());
      offsets = emitter.create<arith::AddIOp>(times(widened(edges), view.strides[point.lanes] - view.block),
                                              widened(emitter.ramp(0, point.step)));
    } else {
      offsets = times(widened(emitter.ramp(0)), laneStride());
    }
    return emitter.create<LLVM::GEPOp>(emitter.vectorOf(emitter.pointer), element, base, ValueRange{offsets});
  }

  /// With mask registers a tail costs nothing, so it needs no branch. Without, masked access is slow.
  Condition isWhole(const Index &count) const {
    const bool hasMaskRegisters = width == 16;
    return hasMaskRegisters && count.lowest() < width ? Condition{-1} : width <= count;
  }

  Condition isAligned(Value address) {
    const Value bits = emitter.create<LLVM::PtrToIntOp>(emitter.builder().getI64Type(), address);
    const Value rest = emitter.create<arith::AndIOp>(bits, emitter.valueOf(width * alignment - 1));
    return emitter.asCondition(
        emitter.create<arith::CmpIOp>(arith::CmpIPredicate::eq, rest, emitter.valueOf(0)));
  }

  Value loadRun(Value address, const Index &count) {
    return emitter
        .choose(
            isWhole(count), [&] { return Vectors{emitter.wrap(read(vector, address))}; },
            [&] { return Vectors{emitter.wrap(maskedLoad(address, emitter.mask(0, count), zeros()))}; })
        .front()
        .value();
  }

  Value loadStrided(int64_t stride) {
    Vectors parts;
    const Index span = view.hasSlack ? stride * width : (point.count - 1) * stride + 1;
    for (int64_t part = 0; part < stride; ++part)
      parts.push_back(emitter.wrap(
          loadRun(emitter.address(addressOfLane(0), view.dtype, part * width), span - part * width)));
    return pick(parts, [&](int64_t lane) { return lane * stride; }).value();
  }

  Value read(Type type, Value address) {
    return emitter.create<LLVM::LoadOp>(type, address, alignment, view.isOrdered, false, view.isInvariant);
  }
  Value maskedLoad(Value address, Lanes mask, Value elsewhere) {
    return emitter.create<LLVM::MaskedLoadOp>(vector, address, mask.value(), elsewhere, alignment);
  }
  void maskedStore(Value values, Value address, Lanes mask) {
    emitter.create<LLVM::MaskedStoreOp>(values, address, mask.value(), alignment);
  }
  Value zeros() { return emitter.create<LLVM::ZeroOp>(vector); }

  Emitter &emitter;
  const View &view;
  const Point &point;
  const int64_t width;
  const Type element;
  const VectorType vector;
  const unsigned alignment;
};

} // namespace

Lanes load(Emitter &emitter, const View &view, const Point &point) {
  return decode(emitter.wrap(Access(emitter, view, point).load()), view.dtype);
}

// Choosing the address keeps the load, and the loop around it, free of branches.
Lanes loadOrZero(Emitter &emitter, const View &view, const Point &point, const Condition &inside) {
  if (inside.margin.lowest() >= 0)
    return load(emitter, view, point);
  const Value zeros =
      emitter.table(DenseElementsAttr::get(RankedTensorType::get({emitter.width}, emitter.f32), 0.0F));
  const Value address = emitter.address(view.base, view.dtype, view.offsetOf(point.at));
  const View chosen{.base = emitter.create<arith::SelectOp>(emitter.holds(inside), address, zeros),
                    .dtype = view.dtype,
                    .strides = {1},
                    .hasSlack = view.hasSlack || view.block > 1};
  return load(emitter, chosen, {{0}, 0, point.count});
}

void store(Emitter &emitter, const View &view, const Point &point, Lanes values) {
  Access(emitter, view, point).store(encode(values, view.dtype).value());
}

void storeOperand(Emitter &emitter, const View &view, const Point &point, Lanes values) {
  Access(emitter, view, point).store(encodeOperand(values, view.dtype).value());
}

Lanes gather(Emitter &emitter, const View &view, const Point &point, Lanes offsets) {
  Value first = emitter.address(view.base, view.dtype, view.offsetOf(point.at));
  Value addresses = emitter.create<LLVM::GEPOp>(emitter.vectorOf(emitter.pointer), emitter.f32, first,
                                                ValueRange{offsets.value()});
  return offsets.emit<LLVM::masked_gather>(emitter.vectorOf(emitter.f32), addresses,
                                           emitter.mask(0, point.count).value(),
                                           ValueRange{emitter.splat(0).value()}, sizeof(float));
}

void prefetch(Emitter &emitter, const View &view, const Index &offset, bool intoL1) {
  constexpr uint32_t kRead = 0, kData = 1;
  emitter.create<LLVM::Prefetch>(emitter.address(view.base, view.dtype, offset), kRead, intoL1 ? 3 : 2,
                                 kData);
}

void forEachVector(Emitter &emitter, const Box &box, int64_t lanes, function_ref<void(const Point &)> body,
                   int64_t atOnce) {
  if (box.empty())
    return body({});
  forEachVector(emitter, Box(ArrayRef(box).drop_back()), lanes, [&](const Point &outer) {
    const bool holdsLanes = lanes == std::ssize(outer.at);
    const int64_t step = holdsLanes ? emitter.width : 1, batch = atOnce * step;
    auto visit = [&](const Range &run) {
      Point point = outer;
      point.at.push_back(run.start);
      if (holdsLanes) {
        point.lanes = lanes;
        point.count = run.size;
      }
      body(point);
    };
    Range rest = box.back();
    if (atOnce > 1) {
      const Index batches = floorDiv(rest.size, batch);
      emitter.loop(batches, [&](const Index &i) {
        emitter.interleaved([&] {
          for (int64_t first = 0; first < batch; first += step)
            visit({rest.start + i * batch + first, step});
        });
      });
      rest = {rest.start + batches * batch, min(rest.size - batches * batch, batch - 1)};
    }
    emitter.inSteps(rest, step, visit);
  });
}

} // namespace lamella::codegen
