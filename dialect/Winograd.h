// Winograd's minimal filtering along one axis, as three matrices.
#pragma once

#include "dialect/Window.h"

namespace lamella::ir {

using Matrix = std::vector<std::vector<double>>;

Matrix identityMatrix(int64_t size);

/// `outputs = output · ((filter · taps) ⊙ (input · window))`, with one multiplication per point.
/// The window's elements lie a dilation apart, and so do the outputs.
struct WinogradAxis {
  Matrix input;  // points × window
  Matrix filter; // points × taps
  Matrix output; // outputs × points

  int64_t points() const { return std::ssize(input); }
  int64_t window() const { return std::ssize(input.front()); }
  int64_t outputs() const { return std::ssize(output); }

  /// How much larger the rounding error is than a direct conv's, on independent data.
  double errorGrowth() const;
  /// Whether most points are blind to an offset in the input.
  bool cancelsOffsets() const;
  /// What makes the filter's matrix whole, if the other two are. 0 if they are not.
  int64_t wholeScale() const;
};

/// An algorithm may make the rounding error this many times a direct conv's, and have this many points in
/// all.
constexpr double kMostErrorGrowth = 30, kMostPoints = 256;

/// The algorithm for each spatial axis, given its outputs per tile. An axis with 1 gets the 1×1 identity:
/// its taps are left to the product.
SmallVector<WinogradAxis> winogradAxes(const ConvGeometry &geometry, ArrayRef<int64_t> outputs);

/// The same sums, solved for the taps: `taps = output · ((filter · gradient) ⊙ (input · window))`. An axis
/// with 1 has a point for each tap.
SmallVector<WinogradAxis> weightGradientAxes(const ConvGeometry &geometry, ArrayRef<int64_t> outputs);

/// Whether `winogradAxes` and the generator serve these tiles. The axes that are left to the product must
/// come first, unless they are dense.
bool canUseWinograd(const ConvGeometry &geometry, ArrayRef<int64_t> outputs);

/// Whether these tiles keep an integer conv exact, with both operands in 16 bits. Its filters are then scaled
/// by each axis's `wholeScale`, and so are its sums.
bool isExactIn16Bits(ConvOp conv, ArrayRef<int64_t> outputs);

/// A way to multiply by a matrix that shares work between opposite points ±a. Their rows differ only in the
/// signs of the odd columns, so both follow from one even and one odd sum; their columns alike.
/// A row that sums to zero is computed from differences of its inputs.
struct Combination {
  struct Term {
    size_t operand; // the inputs, then each earlier sum
    double factor;
  };
  explicit Combination(Matrix matrix);
  int64_t instructions() const;

  std::vector<std::vector<Term>> sums;
  /// The operand that holds each row's result.
  std::vector<size_t> rows;
};

} // namespace lamella::ir
