#pragma once

#include "codegen/View.h"

namespace lamella::codegen {

/// Brings the next task's inputs and result into L2 while this task multiplies.
///
/// A task first loads, then computes, so left alone it waits for memory and for the multipliers in turn. Here
/// it lists the next task's cache lines before it starts, and each register tile then asks for a few of them.
class Lookahead {
public:
  explicit Lookahead(Emitter &emitter) : emitter(emitter) {}

  /// Adds the lines that hold `box`, which lies inside the view's tensor.
  void add(const View &view, const Box &box);

  /// Asks for up to `lines` more of them.
  void fetch(int64_t lines);

private:
  Value slot(const Index &position);
  Index loadCounter(int64_t which);

  Emitter &emitter;
  /// In scratch, as i64: the next line to fetch, the number of lines, and then their addresses.
  int64_t start = -1;
  int64_t capacity = 0;
};

} // namespace lamella::codegen
