// The loop at the heart of the reduction generator.
#pragma once

#include "codegen/Stages.h"

namespace lamella::codegen {

/// Folds the `axes` of a box, at one position of the other axes.
class Fold {
public:
  /// `at` gives the other axes' coordinates. The lanes may lie along either kind of axis.
  Fold(Emitter &emitter, Box box, ArrayRef<int64_t> axes, int64_t lanes, Point at);

  /// Folds several terms at once. Where the lanes lie along a folded axis, each holds the whole result.
  /// The order follows the box alone, and no accumulator takes more than a few hundred terms in a row.
  Vectors over(ir::Combiner combiner, size_t terms, function_ref<Vectors(const Point &)> term);
  Lanes over(ir::Combiner combiner, const Reader &term);

  /// The number of values that are folded.
  Lanes count();

  struct Moments {
    Lanes mean, squares; // the sum of squared distances from the mean
  };
  Moments moments(const Reader &read);

  /// Visits every vector that is folded.
  void forEach(function_ref<void(const Point &)> body);

private:
  struct Pass;
  Emitter &emitter;
  Box box;
  SmallVector<int64_t> axes;
  int64_t lanes;
  Point at;
};

/// Visits each position of `box` with `axes` held at their start: as vectors, unless the lanes lie along
/// them.
void forEachFold(Emitter &emitter, const Box &box, ArrayRef<int64_t> axes, int64_t lanes,
                 function_ref<void(const Point &, Fold &)> body);

} // namespace lamella::codegen
