// What the machine can do at best, on every core that the process may use.
#pragma once

#include <lamella/Tensor.h>

namespace lamella::benchmarks {

#if defined(__AVX512F__)
constexpr int64_t kLanes = 16;
#elif defined(__AVX__)
constexpr int64_t kLanes = 8;
#else
constexpr int64_t kLanes = 4;
#endif

/// In operations a second on f32, bf16 or s8, with a multiply-add as two. It is 0 for a narrow dtype unless
/// the CPU has AVX-512's dot instruction for it.
double peakFlops(DType dtype = DType::f32);

/// The time that it takes merely to read and write this much. Taking a kernel's own sizes keeps the data in
/// the same level of the cache.
double streamSeconds(int64_t readBytes, int64_t writeBytes);

} // namespace lamella::benchmarks
