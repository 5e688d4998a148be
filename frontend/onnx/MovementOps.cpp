// Ops that move values and change shapes.
#include "dialect/Constraints.h"
#include "frontend/onnx/OpImporters.h"

#include <llvm/ADT/Sequence.h>

namespace lamella::onnx {
namespace {

int64_t blockSize(const Call &call) {
  expectRank(call.term(0), 4, 4);
  int64_t size = call.integer("blocksize");
  if (size < 1)
    fail("expected a positive 'blocksize', found {0}", size);
  return size;
}

/// ONNX's `start:end:step` along one axis. Unlike Python, it holds a backward start at 0.
Term sliceAxis(const Term &input, int64_t axis, const Extent &from, const Extent &to, int64_t step) {
  if (step == 0)
    fail("expected a step other than 0 on axis {0}", axis);
  if (!Extents{input.extents()[axis], from, to}.isFixed()) {
    // Exporters write the largest integer, of 32 or 64 bits, for the end of an axis.
    auto bound = [](const Extent &index) { return index == INT32_MAX ? INT64_MAX : index; };
    return slice(input.value(), {axis, bound(from), bound(to), step});
  }
  const int64_t extent = input.extents()[axis].fixed();
  if (extent == 0)
    return input;
  auto position = [&](int64_t index, int64_t low) {
    return std::clamp(index < 0 ? index + extent : index, low, step > 0 ? extent : extent - 1);
  };
  const int64_t start = position(from.fixed(), 0), end = position(to.fixed(), step > 0 ? 0 : -1);
  step = std::clamp(step, -extent, extent);
  int64_t distance = step > 0 ? end - start : start - end;
  return sliced(input, axis, start, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step);
}

/// Equal parts, with a shorter one at the end.
Shape evenSplit(int64_t extent, int64_t parts) {
  int64_t size = (extent + parts - 1) / parts;
  Shape sizes;
  for (int64_t part : llvm::seq(parts))
    sizes.push_back(std::clamp<int64_t>(extent - part * size, 0, size));
  return sizes;
}

} // namespace

Results importIdentity(const Call &call) { return call.term(0); }

Results importDropout(const Call &call) {
  if (call.has(2) && call.scalar(2) != 0)
    fail("expected a model that was exported for inference, found Dropout in training mode");
  return call.term(0);
}

Results importReshape(const Call &call) {
  const Term &input = call.term(0);
  Extents shape = call.extents(1);
  if (!call.flag("allowzero"))
    for (auto [extent, before] : llvm::zip(shape, input.extents()))
      extent = extent == 0 ? before : extent;
  if (!shape.isFixed() || !input.extents().isFixed())
    return reshaped(input, shape);
  if (auto open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    int64_t rest = product(shape.fixed());
    *open = -1;
    if (rest == 0 || input.count() % rest != 0)
      fail("expected a shape for the {0} values of {1}, found {2}", input.count(), formatShape(input.shape()),
           shape.str());
    *open = input.count() / rest;
  }
  return reshaped(input, shape);
}

Results importFlatten(const Call &call) {
  const Term &input = call.term(0);
  int64_t axis = call.integer("axis", 1);
  if (axis != input.rank())
    axis = checkedAxis(axis, input.rank());
  return reshaped(input,
                  {input.extents().first(axis).product(), input.extents().withoutFirst(axis).product()});
}

Results importSqueeze(const Call &call) {
  const Term &input = call.term(0);
  Shape axes = checkedAxes(call.integersFrom("axes", 1).value_or(Shape{}), input.rank());
  Extents shape;
  for (int64_t axis : llvm::seq(input.rank())) {
    const Extent extent = input.extents()[axis];
    if (axes.empty() ? extent.lowest() > 1 || extent.fixed() != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(extent);
    else if (extent != 1 && extent.isFixed())
      fail("expected an extent of 1 on axis {0}, found the shape {1}", axis, input.extents().str());
  }
  return reshaped(input, shape);
}

Results importUnsqueeze(const Call &call) {
  const Term &input = call.term(0);
  Shape axes = call.has("axes") ? call.integers("axes") : call.integers(1);
  Extents shape = input.extents();
  axes = checkedAxes(axes, input.rank() + std::ssize(axes));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshaped(input, shape);
}

Results importTranspose(const Call &call) {
  Shape reversed = axesBetween(0, call.term(0).rank());
  std::ranges::reverse(reversed);
  return transposed(call.term(0), checkedAxes(call.integers("perm", reversed), call.term(0).rank()));
}

Results importExpand(const Call &call) {
  std::optional<Extents> shape = ir::broadcastShapes(call.term(0).extents(), call.extents(1));
  if (!shape)
    fail("expected a shape that broadcasts with {0}, found {1}", call.term(0).extents().str(),
         call.extents(1).str());
  return broadcasted(call.term(0), *shape);
}

// One axis at a time: [outer, 1, inner] broadcasts to [outer, repeats, inner].
Results importTile(const Call &call) {
  Term result = call.term(0);
  const Extents repeats = call.extents(1);
  expectLength("repeats", repeats.size(), result.rank());
  for (auto [axis, repeat] : llvm::enumerate(repeats)) {
    if (repeat == 1)
      continue;
    if (repeat.highest() < 0)
      fail("expected repeats that are not negative, found {0}", repeats.str());
    Extents shape = result.extents();
    const Extent outer = shape.first(axis).product(), inner = shape.withoutFirst(axis).product();
    bool isUnit = shape[axis] == 1;
    shape[axis] *= repeat;
    result = isUnit
                 ? broadcasted(result, shape)
                 : reshaped(broadcasted(reshaped(result, {outer, 1, inner}), {outer, repeat, inner}), shape);
  }
  return result;
}

Results importConcat(const Call &call) {
  return joined(call.terms(), checkedAxis(call.integer("axis"), call.term(0).rank()));
}

Results importSplit(const Call &call) {
  const Term &input = call.term(0);
  int64_t axis = checkedAxis(call.integer("axis", 0), input.rank()), extent = input.extents()[axis].fixed();
  int64_t parts = call.outputCount();
  if (call.integer("num_outputs", parts) != parts)
    fail("expected 'num_outputs' to be the node's {0} outputs, found {1}", parts,
         call.integer("num_outputs"));
  Shape sizes = call.integersFrom("split", 1).value_or(evenSplit(extent, parts));
  expectLength("split", sizes.size(), parts);

  std::vector<Term> results;
  int64_t start = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > extent - start)
      break;
    results.push_back(sliced(input, axis, start, size));
    start += size;
  }
  if (start != extent || results.size() != sizes.size())
    fail("expected sizes that add up to {0}, found {1}", extent, formatShape(sizes));
  return results;
}

Results importSlice(const Call &call) {
  Term result = call.term(0);
  const Extents starts = call.has("starts") ? Extents(call.integers("starts")) : call.extents(1);
  const Extents ends = call.has("ends") ? Extents(call.integers("ends")) : call.extents(2);
  Shape axes =
      checkedAxes(call.integersFrom("axes", 3).value_or(axesBetween(0, std::ssize(starts))), result.rank());
  Shape steps = call.has(4) ? call.integers(4) : Shape(starts.size(), 1);
  expectLength("ends", ends.size(), starts.size());
  expectLength("axes", axes.size(), starts.size());
  expectLength("steps", steps.size(), starts.size());
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    result = sliceAxis(result, axis, start, end, step);
  return result;
}

Results importGather(const Call &call) {
  const Term &input = call.term(0);
  const int64_t axis = checkedAxis(call.integer("axis", 0), input.rank());
  const Extent extent = input.extents()[axis];
  Extents indices = call.extents(1);
  for (Extent &index : indices) {
    if (index.highest() < -extent.highest() || index.lowest() >= extent.highest())
      fail("expected indices into axis {0} of {1}, found {2}", axis, input.extents().str(), index.str());
    index += index.highest() < 0 ? extent : 0;
  }
  const Extents shape = input.extents()
                            .first(axis)
                            .followedBy(call.term(1).extents())
                            .followedBy(input.extents().withoutFirst(axis + 1));
  const bool isOneOpen = indices.size() == 1 && !indices.isFixed();
  return reshaped(isOneOpen ? sliced(input, axis, indices[0], 1) : gathered(input, axis, indices.fixed()),
                  shape);
}

Results importPad(const Call &call) {
  const Term &input = call.term(0);
  const Extents pads = call.has("pads") ? Extents(call.integers("pads")) : call.extents(1);
  Shape axes = call.has(3) ? checkedAxes(call.integers(3), input.rank()) : axesBetween(0, input.rank());
  expectLength("pads", pads.size(), 2 * axes.size());
  if (std::ranges::all_of(pads, [](const Extent &amount) { return amount == 0; }))
    return input;
  Extents before(input.rank(), 0), after = before;
  for (auto [index, axis] : llvm::enumerate(axes)) {
    before[axis] = pads[index];
    after[axis] = pads[axes.size() + index];
  }
  auto mode = call.choice<PadMode>("mode", {{"constant", PadMode::constant},
                                            {"reflect", PadMode::reflect},
                                            {"edge", PadMode::replicate},
                                            {"wrap", PadMode::circular}});
  double value = 0;
  if (mode == PadMode::constant)
    value =
        call.has(2) && call.term(2).count() > 0 ? static_cast<double>(call.scalar(2)) : call.real("value", 0);
  return pad(input.value(), {before, after, mode, value});
}

// The channel axis is [C, b, b] in CRD order, which is a pixel shuffle, and [b, b, C] in DCR order.
Results importDepthToSpace(const Call &call) {
  int64_t b = blockSize(call);
  if (call.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}))
    return pixelShuffle(call.value(0), b);
  const Extents &in = call.term(0).extents();
  int64_t area = product({b, b}), channels = in[1].fixed() / area;
  if (in[1] % area != 0)
    fail("expected a multiple of {0} channels, found {1}", area, in[1].fixed());
  Term blocks = transposed(reshaped(call.term(0), {in[0], b, b, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  return reshaped(blocks, {in[0], channels, in[2] * b, in[3] * b});
}

Results importSpaceToDepth(const Call &call) {
  int64_t b = blockSize(call);
  const Extents &in = call.term(0).extents();
  if ((in[2] % b).lowest() > 0 || (in[3] % b).lowest() > 0)
    fail("expected a height and a width that are multiples of {0}, found the shape {1}", b, in.str());
  Term blocks =
      transposed(reshaped(call.term(0), {in[0], in[1], floorDiv(in[2], b), b, floorDiv(in[3], b), b}),
                 {0, 3, 5, 1, 2, 4});
  return reshaped(blocks, {in[0], product({b, b}) * in[1], floorDiv(in[2], b), floorDiv(in[3], b)});
}

} // namespace lamella::onnx
