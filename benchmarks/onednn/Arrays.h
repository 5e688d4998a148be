// What the comparisons with oneDNN share: arrays that both sides can use, and timing.
#pragma once

#include "benchmarks/Timing.h"

#include <cmath>
#include <thread>

#include <dnnl.hpp>

namespace lamella::benchmarks {

using Dims = std::vector<int64_t>;
using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kF32 = dnnl::memory::data_type::f32;

inline const dnnl::engine engine(dnnl::engine::kind::cpu, 0);

struct Layout {
  std::string name;
  Tag tag;
};

/// Row-major comes first.
inline std::vector<Layout> layouts(size_t rank) {
  if (rank == 3)
    return {{"ncw", Tag::ncw}, {"nwc", Tag::nwc}, {"nCw8c", Tag::nCw8c}, {"nCw16c", Tag::nCw16c}};
  if (rank == 4)
    return {{"nchw", Tag::nchw}, {"nhwc", Tag::nhwc}, {"nChw8c", Tag::nChw8c}, {"nChw16c", Tag::nChw16c}};
  return {
      {"ncdhw", Tag::ncdhw}, {"ndhwc", Tag::ndhwc}, {"nCdhw8c", Tag::nCdhw8c}, {"nCdhw16c", Tag::nCdhw16c}};
}

inline dnnl::memory view(const Tensor &tensor) {
  Dims strides(tensor.rank(), 1);
  for (int64_t axis = tensor.rank() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * tensor.shape()[axis];
  return {Desc(tensor.shape(), kF32, strides), engine, tensor.data()};
}

inline void copy(dnnl::memory from, dnnl::memory to) {
  dnnl::stream stream(engine);
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
}

/// Both sides' buffers come from one allocator, so both get huge pages.
struct Array {
  explicit Array(const Desc &desc)
      : storage({int64_t(desc.get_size())}, DType::u8), memory(desc, engine, storage.data()) {}
  Array(const Desc &desc, const dnnl::memory &values) : Array(desc) { copy(values, memory); }

  Tensor storage;
  dnnl::memory memory;
};

struct Best {
  void offer(const std::string &name, double time, const dnnl::memory &target) {
    if (time >= seconds)
      return;
    layout = name;
    seconds = time;
    result = Tensor(target.get_desc().get_dims());
    copy(target, view(result));
  }

  std::string layout;
  double seconds = INFINITY;
  Tensor result;
};

/// OpenMP's threads spin for 200 ms after oneDNN's last call.
inline void letThreadsSettle() { std::this_thread::sleep_for(std::chrono::milliseconds(250)); }

inline bool agree(const Tensor &a, const Tensor &b) {
  float largest = std::abs(std::ranges::max(b.values(), {}, [](float value) { return std::abs(value); }));
  return std::ranges::equal(a.values(), b.values(),
                            [&](float x, float y) { return std::abs(x - y) <= 1e-4F * largest; });
}

/// oneDNN's weights are [groups, O, I, k...] for both convs and deconvs, with no axis for a single group.
inline dnnl::memory viewWeight(const Tensor &weight, int64_t groups, bool transposed) {
  Dims grouped = weight.shape();
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  Desc filter = view(weight).get_desc().reshape(grouped);
  std::vector<int> swapped{0, 2, 1, 3, 4, 5};
  swapped.resize(grouped.size());
  filter = transposed ? filter.permute_axes(swapped) : filter;
  Dims dims = filter.get_dims();
  dims.erase(dims.begin(), dims.begin() + (groups == 1));
  return {filter.reshape(dims), engine, weight.data()};
}

/// `arrays` is by oneDNN's argument number.
inline double secondsOf(const dnnl::primitive_desc &chosen, const std::map<int, Array> &arrays) {
  std::unordered_map<int, dnnl::memory> arguments;
  for (const auto &[argument, array] : arrays)
    arguments[argument] = array.memory;
  dnnl::primitive primitive(chosen);
  dnnl::stream stream(engine);
  return medianSeconds([&] {
    primitive.execute(stream, arguments);
    stream.wait();
  });
}

} // namespace lamella::benchmarks
