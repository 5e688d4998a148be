#include "benchmarks/Machine.h"

#include "benchmarks/Timing.h"
#include "runtime/Executable.h"

#include <array>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include <oneapi/tbb/parallel_for.h>

namespace lamella::benchmarks {
namespace {

using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

template <typename Work> double secondsOnEachCore(Work work) {
  int cores = availableCores();
  return medianSeconds(
      [&] { tbb::parallel_for(0, cores, [&](int core) { work(core, cores); }, tbb::static_partitioner()); });
}

/// Hides a value from the optimiser. Passing it by value also stops clang from splitting wide vectors.
[[gnu::noinline]] Vector opaque(Vector value) {
  volatile Vector copy = value;
  return copy;
}

template <typename Step> double peakOf(int64_t depth, Step step) {
  // Two units with a latency of up to 6 cycles need 12 independent sums, and AVX2 has 16 registers.
  constexpr int64_t kSums = kLanes == 16 ? 24 : 12, kRounds = 1'000'000;
  double seconds = secondsOnEachCore([&](int, int) {
    Vector factor = opaque(Vector{} + 0.5F), term = opaque(Vector{} + 1);
    std::array<Vector, kSums> sums;
#pragma GCC unroll 24
    for (Vector &sum : sums)
      sum = opaque(term);
    for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
      for (Vector &sum : sums)
        sum = step(sum, factor, term);
    }
#pragma GCC unroll 24
    for (Vector sum : sums)
      opaque(sum);
  });
  return double(2 * depth * kLanes * kSums * kRounds * availableCores()) / seconds;
}

} // namespace

double peakFlops(DType dtype) {
#ifdef __AVX512BF16__
  if (dtype == DType::bf16)
    return peakOf(
        2, [](Vector sum, Vector a, Vector b) { return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b)); });
#endif
#ifdef __AVX512VNNI__
  if (dtype == DType::s8)
    return peakOf(4, [](Vector sum, Vector a, Vector b) {
      return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
    });
#endif
  return dtype == DType::f32 ? peakOf(1, [](Vector sum, Vector a, Vector b) { return sum * a + b; }) : 0;
}

double streamSeconds(int64_t readBytes, int64_t writeBytes) {
  // Reads and writes alternate in small pieces, as a kernel's do.
  constexpr int64_t kPieceBytes = 2048;
  Tensor source({readBytes}, DType::u8), target({writeBytes}, DType::u8);
  int64_t pieces = std::max(readBytes, writeBytes) / kPieceBytes + 1;
  using Bits [[gnu::vector_size(sizeof(Vector))]] = int32_t;
  auto pieceOf = [&](const Tensor &tensor, int64_t piece) {
    int64_t count = tensor.bytes() / int64_t(sizeof(Bits)), length = (count + pieces - 1) / pieces;
    auto *data = static_cast<Bits *>(tensor.data());
    return std::span(data + std::min(piece * length, count), data + std::min((piece + 1) * length, count));
  };
  return secondsOnEachCore([&](int core, int cores) {
    Bits seen{};
    for (int64_t piece = pieces * core / cores; piece < pieces * (core + 1) / cores; ++piece) {
      for (Bits bits : pieceOf(source, piece))
        seen |= bits;
      std::ranges::fill(pieceOf(target, piece), seen);
    }
    opaque(Vector(seen));
  });
}

} // namespace lamella::benchmarks
