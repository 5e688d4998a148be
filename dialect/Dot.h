// The step of a product's inner loop, for each dtype and CPU.
//
// Every dot instruction treats a vector as 32-bit words. It multiplies the few values in each word of one
// operand by those of the other, and adds the products to that lane's sum. So with that many channels to a
// word, a conv in any dtype is the f32 loop over fewer channels, with another instruction in it.
#pragma once

#include "dialect/Lanes.h"

namespace lamella::ir {

/// What a word holds.
enum class Word : uint8_t { f32, bf16, s32, s16, s8, u8 };

mlir::Type dtypeOf(Word word, mlir::MLIRContext *context);

struct Dot {
  /// Takes and gives vectors of f32, which hold the words' bits.
  using Step = Lanes (*)(Lanes inputs, Lanes weights, Lanes sums);

  /// The one that planning has chosen for `conv`, which is the f32 multiply-add unless it names another.
  static const Dot &of(ConvOp conv);
  /// Null for an unknown name.
  static const Dot *named(StringRef name);
  static ArrayRef<Dot> all();

  /// The channels in a word.
  int64_t depth() const { return input == Word::f32 || input == Word::s32 ? 1 : isOfBytes() ? 4 : 2; }
  /// The channels of one output that lie together in packed weights.
  int64_t weightDepth() const { return depth() * (isSquare ? 2 : 1); }
  bool isOfBytes() const { return weight == Word::s8; }
  bool sumsIntegers() const { return input != Word::f32 && input != Word::bf16; }

  llvm::StringLiteral name;
  Word input, weight;
  /// A step's time in multiply-adds of f32, or 0 where the target lacks the instructions.
  double (*slots)(TargetAttr);
  Step step;
  int64_t temporaries = 0;
  /// It is exact for weights up to this magnitude.
  int64_t largestWeight = INT64_MAX;
  /// A vector holds two words each of two positions or outputs, and a step adds to their four sums.
  bool isSquare = false;
};

constexpr llvm::StringLiteral kDotAttr = "lamella.dot", kDepthAttr = "lamella.depth",
                              kIntegerAttr = "lamella.integer";

/// What makes a conv, a deconv or a linear layer an integer one. Its input, less the zero point, is whole and
/// at most 255 in magnitude, and its padding holds the zero point. Its sums are exact.
struct IntegerProduct {
  static std::optional<IntegerProduct> of(Operation *op);
  void mark(Operation *op) const;

  int64_t largestWeight() const { return std::max(-lowestWeight, highestWeight); }
  /// Bounds a sum of this many products.
  double largestSum(int64_t terms) const { return double(terms) * kLargestInput * double(largestWeight()); }

  static constexpr int64_t kLargestInput = 255;
  int64_t zeroPoint, lowestWeight, highestWeight;
};

/// What is added to a conv's input, so that a word of `dot` can hold it.
int64_t inputShift(ConvOp conv, const Dot &dot);

/// What stands for a real zero after that. Unless it is 0, each sum must lose that many times its weights.
int64_t shiftedZero(ConvOp conv, const Dot &dot);

/// Whether `dot` gives this conv's result, within what its dtypes promise.
bool serves(const Dot &dot, ConvOp conv, bool mayRoundToBf16);

/// Whether a direct product with positions in its lanes can fill a vector from the end of one row and the
/// start of the next.
bool mayJoinRows(ConvOp conv, const Dot &dot);

/// Whether a direct product with channels in its lanes needs no copy of an input that is contiguous in them.
bool suitsReadingInPlace(ConvOp conv, const Dot &dot);

} // namespace lamella::ir
