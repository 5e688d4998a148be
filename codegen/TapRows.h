// The rows of a table of taps, as generated code finds them.
#pragma once

#include "codegen/View.h"
#include "dialect/Window.h"

namespace lamella::codegen {

class TapRows {
public:
  /// A table that the op lists lies among the constants. One that it gives by a formula is worked out for
  /// `outputs` alone.
  static std::unique_ptr<TapRows> of(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes);
  /// The rows of a period's first run alone, whose entries are constants.
  static std::unique_ptr<TapRows> ofPeriod(Emitter &emitter, ir::TapsOp op, const ir::TapPeriod &period);
  virtual ~TapRows() = default;

  /// To be called before any row is read. Those in `unread` never will be.
  virtual void workOut(const Range &unread) {}

  virtual Index count() = 0;
  /// Outputs `a` to `b` read only inputs `lowest(a)` to `highest(b)`.
  virtual Index lowest(const Index &output) = 0;
  virtual Index highest(const Index &output) = 0;
  /// Where the inputs end that a vector of outputs from `output` on may read.
  virtual Index end(const Index &output) = 0;
  /// The most inputs that any run of this many outputs spans.
  virtual int64_t window(int64_t outputs) = 0;

  /// For one output.
  virtual Index index(const Index &output, const Index &tap) = 0;
  virtual Lanes weight(const Index &output, const Index &tap) = 0;
  /// For a vector of outputs from `output` on. The indices are i32.
  virtual Value indices(const Index &output, const Index &tap) = 0;
  virtual Lanes weights(const Index &output, const Index &tap) = 0;
};

/// Where a formula's outputs may lie further apart in the input than scratch was reserved for, cuts `outputs`
/// into runs that `TapRows::window` holds for.
void inRunsThatFit(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes,
                   function_ref<void(const Range &)> body);

} // namespace lamella::codegen
