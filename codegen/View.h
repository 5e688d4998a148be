// The one loader and the one store. They know layouts, dtypes, broadcasts and tails.
#pragma once

#include "codegen/Emitter.h"

namespace lamella::codegen {

using ir::kChannelAxis;
using ir::kNoAxis;

/// Where in a tensor the lanes of one vector lie: from `at`, `step` apart along the axis `lanes`. Only the
/// first `count` matter. With no axis, every lane is the element `at`.
struct Point {
  SmallVector<Index, 5> at;
  int64_t lanes = kNoAxis;
  Index count = 1;
  int64_t step = 1;

  Point movedTo(int64_t axis, const Index &coordinate) const;
};

/// A tensor, or a box of it, in memory. Coordinates are always the whole tensor's.
struct View {
  /// A whole tensor, in the layout of its type.
  static View of(Emitter &emitter, Value base, mlir::Type tensor);
  /// Room for `box` in the task's scratch, contiguous along `lanes`, and by default in f32.
  /// With `joinsRows`, each row starts where the one before it ends.
  static View inScratch(Emitter &emitter, const Box &box, int64_t lanes, mlir::Type dtype = {},
                        bool joinsRows = false);

  /// The same memory as 32-bit words, each of which holds neighbours along `axis`. They load as f32.
  View inWords(int64_t axis) const;

  /// The same memory, with other coordinates.
  View rearranged(const Index &newOffset, SmallVector<Index, 5> newStrides) const;

  /// In elements from `base`.
  Index offsetOf(ArrayRef<Index> at) const;

  Value base;
  mlir::Type dtype;
  Index offset;
  /// On the blocked axis, the stride is from one block to the next.
  SmallVector<Index, 5> strides;
  int64_t blockAxis = kNoAxis, block = 1;
  /// Whether a load may run past the tensor's end.
  bool hasSlack = false;
  /// Whether the contiguous axis is padded to whole vectors, so that a store may write the lanes past
  /// `count`. A tensor's parts are therefore always written in ascending order along that axis.
  bool isPadded = false;
  /// Whether nothing writes it while the task runs.
  bool isInvariant = false;
  /// Whether each load stays where it is emitted.
  bool isOrdered = false;
  /// Whether whole, aligned vectors are stored past the caches. The task must then end in a fence.
  bool isStreamed = false;
};

/// Always gives f32. The lanes past the point's count hold anything.
Lanes load(Emitter &emitter, const View &view, const Point &point);
/// Gives zeros, and reads nothing, where `inside` fails. The lanes must be neighbours in memory.
Lanes loadOrZero(Emitter &emitter, const View &view, const Point &point, const Condition &inside);
void store(Emitter &emitter, const View &view, const Point &point, Lanes values);

/// For a dot step to read: see `encodeOperand`.
void storeOperand(Emitter &emitter, const View &view, const Point &point, Lanes values);

/// From scratch, lane `l` takes the element that lies `offsets[l]` elements past the point's first.
Lanes gather(Emitter &emitter, const View &view, const Point &point, Lanes offsets);

/// Asks for the cache line at `offset` elements from the view's base. It need not exist.
void prefetch(Emitter &emitter, const View &view, const Index &offset, bool intoL1);

/// Visits each vector of `box` in row-major order. With `atOnce`, that many are interleaved where a row has
/// them.
void forEachVector(Emitter &emitter, const Box &box, int64_t lanes, function_ref<void(const Point &)> body,
                   int64_t atOnce = 1);

} // namespace lamella::codegen
