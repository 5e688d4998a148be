// Lamella against oneDNN called directly. Each side has packed weights, and the layout that suits it best.
#include "benchmarks/Machine.h"
#include "benchmarks/onednn/Arrays.h"

#include <cstdio>

using namespace lamella;
using namespace lamella::benchmarks;

namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

struct Case {
  std::string name;
  Dims shape;
  std::function<Value(Graph &, const Value &)> lamella;
  std::function<dnnl::primitive_desc(const Desc &source, const Desc &target)> onednn;
  /// By oneDNN's argument number.
  std::map<int, dnnl::memory> parameters;
};

struct Window {
  int64_t kernel, stride, padding, outputPadding = 0;
};

Case convolution(const std::string &name, bool transposed, const Dims &shape, int64_t channels,
                 int64_t groups, Window window) {
  auto perAxis = [&](int64_t value) { return Dims(shape.size() - 2, value); };
  int64_t inputs = shape[1] / groups, outputs = channels / groups;
  Dims stored = perAxis(window.kernel);
  stored.insert(stored.begin(), {transposed ? shape[1] : channels, transposed ? outputs : inputs});
  Tensor weight = randomTensor(stored), bias = randomTensor({channels});

  dnnl::memory filter = viewWeight(weight, groups, transposed);

  auto ours = [=](Graph &graph, const Value &x) {
    ConvOptions options{.bias = graph.constant(bias),
                        .stride = window.stride,
                        .padding = window.padding,
                        .outputPadding = window.outputPadding,
                        .groups = groups};
    return (transposed ? deconv : conv)(x, graph.constant(weight), options, {});
  };
  auto theirs = [=, stride = perAxis(window.stride), before = perAxis(window.padding),
                 after = perAxis(window.padding - window.outputPadding)](
                    const Desc &source, const Desc &target) -> dnnl::primitive_desc {
    Desc packed(filter.get_desc().get_dims(), kF32, Tag::any), vector = view(bias).get_desc();
    if (transposed)
      return dnnl::deconvolution_forward::primitive_desc(engine, kInference,
                                                         dnnl::algorithm::deconvolution_direct, source,
                                                         packed, vector, target, stride, before, after);
    return dnnl::convolution_forward::primitive_desc(engine, kInference, dnnl::algorithm::convolution_auto,
                                                     source, packed, vector, target, stride, before, after);
  };
  return {name, shape, ours, theirs, {{DNNL_ARG_WEIGHTS, filter}, {DNNL_ARG_BIAS, view(bias)}}};
}

Case normalisation(const std::string &name, const Dims &shape, int64_t groups) {
  Tensor weight = randomTensor({shape[1]}), bias = randomTensor({shape[1]});
  auto ours = [=](Graph &graph, const Value &x) {
    return groupNorm(x, {groups, graph.constant(weight), graph.constant(bias)});
  };
  auto theirs = [=](const Desc &source, const Desc &target) {
    using Flags = dnnl::normalization_flags;
    return dnnl::group_normalization_forward::primitive_desc(engine, kInference, source, target, groups,
                                                             1e-5F, Flags::use_scale | Flags::use_shift);
  };
  return {name, shape, ours, theirs, {{DNNL_ARG_SCALE, view(weight)}, {DNNL_ARG_SHIFT, view(bias)}}};
}

Case resampling(const std::string &name, const Dims &shape, ResampleMode mode, double scale) {
  auto ours = [=](Graph &, const Value &x) { return resample(x, {.mode = mode, .scale = scale}); };
  auto theirs = [=](const Desc &source, const Desc &target) {
    auto algorithm = mode == ResampleMode::nearest ? dnnl::algorithm::resampling_nearest
                                                   : dnnl::algorithm::resampling_linear;
    return dnnl::resampling_forward::primitive_desc(engine, kInference, algorithm, source, target);
  };
  return {name, shape, ours, theirs};
}

std::vector<Case> cases() {
  return {convolution("deconv_k4s2", true, {1, 128, 64, 64}, 64, 1, {4, 2, 1}),
          convolution("deconv_k3s2", true, {1, 128, 64, 64}, 64, 1, {3, 2, 1, 1}),
          convolution("deconv_k2s2", true, {1, 64, 128, 128}, 32, 1, {2, 2, 0}),
          convolution("deconv_k9s3_to_1", true, {1, 56, 128, 128}, 1, 1, {9, 3, 4, 2}),
          convolution("deconv1d_k16s8", true, {1, 128, 1024}, 64, 1, {16, 8, 4}),
          convolution("deconv3d_k2s2", true, {1, 64, 24, 24, 24}, 32, 1, {2, 2, 0}),
          convolution("deconv_depthwise", true, {1, 64, 64, 64}, 64, 64, {4, 2, 1}),
          convolution("depthwise_k3", false, {1, 144, 56, 56}, 144, 144, {3, 1, 1}),
          convolution("depthwise_k5s2", false, {1, 144, 56, 56}, 144, 144, {5, 2, 2}),
          convolution("depthwise_k7", false, {1, 96, 56, 56}, 96, 96, {7, 1, 3}),
          convolution("depthwise_k3_large", false, {4, 64, 190, 190}, 64, 64, {3, 1, 1}),
          normalisation("group_norm", {1, 320, 64, 64}, 32),
          normalisation("group_norm_large", {1, 128, 256, 256}, 32),
          resampling("nearest_x2", {1, 128, 64, 64}, ResampleMode::nearest, 2),
          resampling("bilinear_x2", {1, 128, 64, 64}, ResampleMode::linear, 2),
          resampling("bilinear_half", {1, 64, 256, 256}, ResampleMode::linear, 0.5),
          resampling("trilinear_x2", {1, 32, 24, 24, 24}, ResampleMode::linear, 2)};
}

Best timeLamella(const Case &test, const Tensor &x) {
  Best best;
  for (const auto &[name, tag] : layouts(x.rank())) {
    Graph graph;
    Value y = test.lamella(graph, graph.input("x", x.shape(), {.layout = name}));
    graph.output("y", y, {.layout = name});
    Array source({x.shape(), kF32, tag}, view(x)), target({y.shape(), kF32, tag});
    Model model = graph.compile();
    letThreadsSettle();
    best.offer(name, medianSeconds(model, source.storage, target.storage), target.memory);
  }
  return best;
}

Best timeOneDnn(const Case &test, const Tensor &x, const Dims &resultShape) {
  Best best;
  std::vector<Layout> choices = layouts(x.rank());
  if (test.parameters.contains(DNNL_ARG_BIAS))
    choices.push_back({"its own", Tag::any});
  for (const auto &[name, tag] : choices) {
    dnnl::primitive_desc chosen = test.onednn({x.shape(), kF32, tag}, {resultShape, kF32, tag});
    std::map<int, Array> arrays{{DNNL_ARG_SRC, Array(chosen.src_desc(), view(x))},
                                {DNNL_ARG_DST, Array(chosen.dst_desc())}};
    for (const auto &[argument, values] : test.parameters)
      arrays.emplace(argument, Array(chosen.query_md(dnnl::query::exec_arg_md, argument), values));
    best.offer(name, secondsOf(chosen, arrays), arrays.at(DNNL_ARG_DST).memory);
  }
  return best;
}

} // namespace

/// An argument selects the cases whose names contain it.
int main(int argc, char **argv) {
  std::printf(
      "oneDNN %d.%d. 'stream' is the speed as a share of merely reading the input and writing the result.\n",
      dnnl::version()->major, dnnl::version()->minor);
  std::printf("%-20s %10s %-9s %6s %11s %-9s %6s %7s\n", "", "oneDNN ms", "layout", "stream", "Lamella ms",
              "layout", "stream", "ratio");
  for (const Case &test : cases()) {
    if (argc > 1 && test.name.find(argv[1]) == std::string::npos)
      continue;
    Tensor x = randomTensor(test.shape);
    Best ours = timeLamella(test, x), theirs = timeOneDnn(test, x, ours.result.shape());
    if (!agree(ours.result, theirs.result)) {
      std::fprintf(stderr, "error: the two results of %s differ\n", test.name.c_str());
      return 1;
    }
    letThreadsSettle();
    double stream = streamSeconds(x.bytes(), ours.result.bytes());
    std::printf("%-20s %10.3f %-9s %5.0f%% %11.3f %-9s %5.0f%% %6.2fx\n", test.name.c_str(),
                1e3 * theirs.seconds, theirs.layout.c_str(), 100 * stream / theirs.seconds,
                1e3 * ours.seconds, ours.layout.c_str(), 100 * stream / ours.seconds,
                theirs.seconds / ours.seconds);
    std::fflush(stdout);
  }
}
