// The instruction sets that generated code may use. A target enables no others, whatever its CPU has, so
// these are all that a compiled library must look for before it runs.
#pragma once

#include "dialect/Ops.h"

namespace lamella::ir {

constexpr llvm::StringLiteral kX64Triple = "x86_64-unknown-linux-gnu",
                              kAArch64Triple = "aarch64-unknown-linux-gnu";

/// An instruction set, and where a running program finds out about it.
struct Feature {
  llvm::StringLiteral name; // LLVM's
  /// On x64, a bit in a word of a `cpuid` leaf: eax to edx of its first sub-leaf, and then of its second. On
  /// AArch64, `leaf` is a key of the auxiliary vector.
  uint32_t leaf, word, bit;
  /// The bits of XCR0 that say that the system saves its registers.
  uint32_t state = 0;
};

/// Those of `target`, oldest first.
SmallVector<Feature> featuresOf(TargetAttr target);

/// The same, as LLVM takes them: "+sse3,+ssse3".
std::string featureString(ArrayRef<Feature> features);

/// Why this process cannot run code for `target`, as in "lacks avx2". Empty if it can.
std::optional<std::string> hostObstacle(TargetAttr target);

/// Makes LLVM's x64 and AArch64 back ends ready for use.
void initialiseBackEnds();

} // namespace lamella::ir
