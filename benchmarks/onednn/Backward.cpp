// Each backward primitive against oneDNN's. Each side has packed weights, and the layout that suits it best.
// Lamella writes a weight's gradient row-major, and oneDNN in a layout of its own choice.
#include "benchmarks/onednn/Arrays.h"

#include <cstdio>

using namespace lamella;
using namespace lamella::benchmarks;

namespace {

constexpr auto kTraining = dnnl::prop_kind::forward_training;

/// The first result is the one that is compared.
using Results = std::vector<std::pair<int, Value>>;

struct Case {
  std::string name;
  Dims shape, resultShape; // of the forward pass
  std::function<Results(Graph &, const Value &x, const Value &dy)> lamella;
  std::function<dnnl::primitive_desc(const Desc &x, const Desc &dy)> onednn;
  /// By oneDNN's argument number.
  std::map<int, dnnl::memory> parameters;
  /// How oneDNN sees the row-major array of the first result.
  std::function<dnnl::memory(const Tensor &)> viewResult = view;
};

struct Layer {
  std::string name;
  bool transposed;
  Dims shape;
  int64_t channels, groups, kernel, stride, padding;
};

template <typename Forward, typename Backward>
dnnl::primitive_desc convolutionBackward(const Layer &layer, dnnl::algorithm algorithm, const Desc &x,
                                         const Desc &weight, const Desc &dy) {
  const Dims stride(layer.shape.size() - 2, layer.stride), padding(stride.size(), layer.padding);
  const typename Forward::primitive_desc hint(engine, kTraining, algorithm, x, weight, dy, stride, padding,
                                              padding);
  return typename Backward::primitive_desc(engine, algorithm, x, weight, dy, stride, padding, padding, hint);
}

void addConvolution(std::vector<Case> &cases, const Layer &layer) {
  Dims stored(layer.shape.size(), layer.kernel);
  stored[0] = layer.transposed ? layer.shape[1] : layer.channels;
  stored[1] = (layer.transposed ? layer.channels : layer.shape[1]) / layer.groups;
  const Tensor weight = randomTensor(stored);
  const ConvOptions options{.stride = layer.stride, .padding = layer.padding, .groups = layer.groups};
  Graph shapes;
  const Dims result =
      (layer.transposed ? deconv : conv)(shapes.input("x", layer.shape), shapes.constant(weight), options, {})
          .shape();
  auto viewed = [=](const Tensor &tensor) { return viewWeight(tensor, layer.groups, layer.transposed); };
  const Desc packed(viewed(weight).get_desc().get_dims(), kF32, Tag::any);
  constexpr auto kConv = dnnl::algorithm::convolution_auto, kDeconv = dnnl::algorithm::deconvolution_direct;

  cases.push_back(
      {layer.name + "_data",
       layer.shape,
       result,
       [=](Graph &graph, const Value &, const Value &dy) -> Results {
         auto *backward = layer.transposed ? deconvBackwardData : convBackwardData;
         return {{DNNL_ARG_DIFF_SRC, backward(dy, graph.constant(weight), layer.shape, options, {})}};
       },
       [=](const Desc &x, const Desc &dy) {
         return layer.transposed
                    ? convolutionBackward<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data>(
                          layer, kDeconv, x, packed, dy)
                    : convolutionBackward<dnnl::convolution_forward, dnnl::convolution_backward_data>(
                          layer, kConv, x, packed, dy);
       },
       {{DNNL_ARG_WEIGHTS, viewed(weight)}}});
  cases.push_back(
      {.name = layer.name + "_weight",
       .shape = layer.shape,
       .resultShape = result,
       .lamella = [=](Graph &, const Value &x, const Value &dy) -> Results {
         auto *backward = layer.transposed ? deconvBackwardWeight : convBackwardWeight;
         return {{DNNL_ARG_DIFF_WEIGHTS, backward(dy, x, stored, options, {})}};
       },
       .onednn =
           [=](const Desc &x, const Desc &dy) {
             return layer.transposed
                        ? convolutionBackward<dnnl::deconvolution_forward,
                                              dnnl::deconvolution_backward_weights>(layer, kDeconv, x, packed,
                                                                                    dy)
                        : convolutionBackward<dnnl::convolution_forward, dnnl::convolution_backward_weights>(
                              layer, kConv, x, packed, dy);
           },
       .viewResult = viewed});
}

/// Both sides are given the same statistics, as if a forward pass had saved them.
Case normalisation(const std::string &name, const Dims &shape, int64_t groups) {
  const Tensor weight = randomTensor({shape[1]}), mean = randomTensor({shape[0], groups}),
               variance(mean.shape());
  std::ranges::fill(variance.values(), 0.5F);
  auto ours = [=](Graph &graph, const Value &x, const Value &dy) -> Results {
    const GroupNormGradients found =
        groupNormBackward(dy, x,
                          {groups, graph.constant(weight), graph.constant(weight), graph.constant(mean),
                           graph.constant(variance), 1e-5, true});
    return {{DNNL_ARG_DIFF_SRC, found.input},
            {DNNL_ARG_DIFF_SCALE, found.weight},
            {DNNL_ARG_DIFF_SHIFT, found.bias}};
  };
  auto theirs = [=](const Desc &x, const Desc &dy) {
    const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
    const dnnl::group_normalization_forward::primitive_desc hint(engine, kTraining, x, dy, groups, 1e-5F,
                                                                 flags);
    return dnnl::group_normalization_backward::primitive_desc(engine, dnnl::prop_kind::backward, x, dy, x,
                                                              groups, 1e-5F, flags, hint);
  };
  return {name,
          shape,
          shape,
          ours,
          theirs,
          {{DNNL_ARG_SCALE, view(weight)}, {DNNL_ARG_MEAN, view(mean)}, {DNNL_ARG_VARIANCE, view(variance)}}};
}

Case doubling(const std::string &name, const Dims &shape, ResampleMode mode) {
  Dims result = shape;
  for (size_t axis = 2; axis < shape.size(); ++axis)
    result[axis] *= 2;
  auto ours = [=](Graph &, const Value &, const Value &dy) -> Results {
    return {{DNNL_ARG_DIFF_SRC, resampleBackward(dy, shape, {.mode = mode, .scale = 2})}};
  };
  auto theirs = [=](const Desc &x, const Desc &dy) {
    auto algorithm = mode == ResampleMode::nearest ? dnnl::algorithm::resampling_nearest
                                                   : dnnl::algorithm::resampling_linear;
    const dnnl::resampling_forward::primitive_desc hint(engine, kTraining, algorithm, x, dy);
    return dnnl::resampling_backward::primitive_desc(engine, algorithm, x, dy, hint);
  };
  return {name, shape, result, ours, theirs};
}

std::vector<Case> cases() {
  std::vector<Case> all;
  for (const Layer &layer : {Layer{"conv_k3", false, {2, 64, 64, 64}, 64, 1, 3, 1, 1},
                             Layer{"conv_k3s2", false, {2, 64, 64, 64}, 128, 1, 3, 2, 1},
                             Layer{"conv_k1", false, {4, 96, 28, 28}, 384, 1, 1, 1, 0},
                             Layer{"conv1d_k7", false, {2, 64, 2048}, 64, 1, 7, 1, 3},
                             Layer{"conv3d_k3", false, {1, 32, 24, 24, 24}, 32, 1, 3, 1, 1},
                             Layer{"grouped_k3", false, {4, 128, 28, 28}, 128, 32, 3, 1, 1},
                             Layer{"deconv_k4s2", true, {1, 128, 64, 64}, 64, 1, 4, 2, 1},
                             Layer{"deconv_k2s2", true, {1, 64, 128, 128}, 32, 1, 2, 2, 0},
                             Layer{"depthwise_k3", false, {1, 144, 56, 56}, 144, 144, 3, 1, 1},
                             Layer{"depthwise_k5s2", false, {1, 144, 56, 56}, 144, 144, 5, 2, 2},
                             Layer{"deconv_depthwise", true, {1, 64, 64, 64}, 64, 64, 4, 2, 1}})
    addConvolution(all, layer);
  all.insert(all.end(), {normalisation("group_norm", {1, 320, 64, 64}, 32),
                         doubling("nearest_x2", {1, 128, 64, 64}, ResampleMode::nearest),
                         doubling("bilinear_x2", {1, 128, 64, 64}, ResampleMode::linear),
                         doubling("trilinear_x2", {1, 32, 24, 24, 24}, ResampleMode::linear)});
  return all;
}

/// Also lists oneDNN's argument number and the shape of each result.
Best timeLamella(const Case &test, const Tensor &x, const Tensor &dy,
                 std::vector<std::pair<int, Dims>> &made) {
  Best best;
  for (const auto &[name, tag] : layouts(x.rank())) {
    Graph graph;
    const Value input = graph.input("x", x.shape(), {.layout = name});
    std::vector<Array> arrays;
    std::vector<void *> targets;
    made.clear();
    for (const auto &[argument, value] :
         test.lamella(graph, input, graph.input("dy", dy.shape(), {.layout = name}))) {
      const bool isImage = argument == DNNL_ARG_DIFF_SRC;
      graph.output(std::to_string(argument), value, {.layout = isImage ? name : ""});
      arrays.emplace_back(isImage ? Desc(value.shape(), kF32, tag) : view(Tensor(value.shape())).get_desc());
      targets.push_back(arrays.back().storage.data());
      made.emplace_back(argument, value.shape());
    }
    const Array source({x.shape(), kF32, tag}, view(x)), gradient({dy.shape(), kF32, tag}, view(dy));
    const std::array<const void *, 2> sources{source.storage.data(), gradient.storage.data()};
    const Model model = graph.compile();
    letThreadsSettle();
    best.offer(name, medianSeconds([&] { model.run(sources, targets); }), arrays.front().memory);
  }
  return best;
}

Best timeOneDnn(const Case &test, const Tensor &x, const Tensor &dy,
                const std::vector<std::pair<int, Dims>> &made) {
  Best best;
  bool hasKernels = false;
  for (const auto &[name, tag] : layouts(x.rank())) {
    const dnnl::primitive_desc chosen = test.onednn({x.shape(), kF32, tag}, {dy.shape(), kF32, tag});
    // Where oneDNN has kernels at all, its reference code takes seconds for a call and never wins.
    const bool isReference = std::string_view(chosen.impl_info_str()).starts_with("ref");
    if (isReference && hasKernels)
      continue;
    hasKernels |= !isReference;
    auto descOf = [&](int argument) { return chosen.query_md(dnnl::query::exec_arg_md, argument); };
    std::map<int, dnnl::memory> given = test.parameters;
    given.insert({{DNNL_ARG_SRC, view(x)}, {DNNL_ARG_DIFF_DST, view(dy)}});
    std::map<int, Array> arrays;
    for (const auto &[argument, values] : given)
      if (!descOf(argument).is_zero())
        arrays.emplace(argument, Array(descOf(argument), values));
    for (const auto &[argument, shape] : made)
      arrays.emplace(argument, Array(descOf(argument)));
    if (const double seconds = secondsOf(chosen, arrays); seconds < best.seconds) {
      best = {name, seconds, Tensor(made.front().second)};
      copy(arrays.at(made.front().first).memory, test.viewResult(best.result));
    }
  }
  return best;
}

} // namespace

/// An argument selects the cases whose names contain it.
int main(int argc, char **argv) {
  std::printf("oneDNN %d.%d\n%-24s %10s %-9s %11s %-9s %7s\n", dnnl::version()->major, dnnl::version()->minor,
              "", "oneDNN ms", "layout", "Lamella ms", "layout", "ratio");
  for (const Case &test : cases()) {
    if (argc > 1 && test.name.find(argv[1]) == std::string::npos)
      continue;
    const Tensor x = randomTensor(test.shape), dy = randomTensor(test.resultShape);
    std::vector<std::pair<int, Dims>> made;
    const Best ours = timeLamella(test, x, dy, made), theirs = timeOneDnn(test, x, dy, made);
    if (!agree(ours.result, theirs.result)) {
      std::fprintf(stderr, "error: the two results of %s differ\n", test.name.c_str());
      return 1;
    }
    std::printf("%-24s %10.3f %-9s %11.3f %-9s %6.2fx\n", test.name.c_str(), 1e3 * theirs.seconds,
                theirs.layout.c_str(), 1e3 * ours.seconds, ours.layout.c_str(),
                theirs.seconds / ours.seconds);
    std::fflush(stdout);
  }
}
