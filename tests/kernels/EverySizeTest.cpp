// One compilation of a whole network, against the reference at each size from the smallest up.
#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

using Network = Term (*)(Trial &, const Term &);

Term convNormSilu(Trial &trial, const Term &x, int64_t channels, int64_t stride = 1) {
  const Term y = conv(trial, x, {channels, centred(x, 3, stride)});
  return map("silu", {groupNorm(y, moments(y, 2), {}, {}, 0.1)});
}

Term unet(Trial &trial, const Term &x) {
  const Term top = convNormSilu(trial, x, 8), middle = convNormSilu(trial, top, 18, 2);
  Term y = pool(middle, "max", centred(middle, 3, 2));
  y = map("add", {y, conv(trial, y, {18, centred(y, 3), 18})});
  y = map("mul", {y, map("sigmoid", {reduce(y, "mean", {2, 3})})});
  y = convNormSilu(trial, concat(resampleLike(y, "linear", middle), middle), 8);
  y = deconv(trial, y, {4, Windows(2, {.kernel = 4, .stride = 2, .before = 1, .after = 1})});
  y = conv(trial, concat(resampleLike(y, "nearest", top), top), {4, centred(x, 3)});
  return pixelShuffle(y, 2);
}

Term vocoder(Trial &trial, const Term &x) {
  auto leaky = [&](const Term &y) { return map("prelu", {y, trial.constant(0.125)}); };
  auto residual = [&](const Term &y, int64_t dilation) {
    const Window window{.kernel = 3, .dilation = dilation, .before = dilation, .after = dilation};
    return map("add", {y, conv(trial, leaky(y), {y.shape()[1], {window}})});
  };
  Term y = conv(trial, pad(x, "replicate", {0, 0, 3}, {0, 0, 3}), {20, {{.kernel = 7}}});
  y = deconv(trial, leaky(y), {16, {{.kernel = 8, .stride = 4, .before = 2, .after = 2}}});
  y = residual(residual(y, 1), 5);
  y = conv(trial, upsample(leaky(y), "nearest", 3), {6, centred(y, 3)});
  y = residual(upsample(y, "linear", 2), 3);
  return map("tanh", {conv(trial, leaky(y), {1, centred(y, 7)})});
}

/// Each trial of a test draws the same weights, since its input comes from another.
void checkSizes(Network network, const Index &typical, const std::vector<Index> &shapes,
                const CompileOptions &options, Layout layout = Layout::plain) {
  Trial source, planned;
  Extents open = typical;
  for (size_t axis = 0; axis < typical.size(); ++axis)
    if (axis != 1)
      open[axis] = planned.graph.dimension("D" + std::to_string(axis), typical[axis]);
  planned.output(network(planned, planned.input(source.data(typical), open, layout)), layout);
  const Model model = planned.graph.compile(options);
  for (const Dimension &dimension : model.plan().dimensions)
    ASSERT_EQ(dimension.whySpecialised, "");

  for (const Index &shape : shapes) {
    SCOPED_TRACE(formatShape(shape));
    Trial trial;
    trial.tolerance = kNetworkTolerance;
    trial.output(network(trial, trial.input(source.data(shape), layout)), layout);
    Sizes sizes;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (axis != 1)
        sizes[open[axis].name()] = shape[axis];
    trial.checkWith(model.at(sizes));
  }
}

std::vector<Index> images() {
  std::vector<Index> shapes{{1, 3, 2, 131}, {1, 3, 67, 3}, {3, 3, 33, 41}};
  for (int64_t height = 1; height <= 9; ++height)
    for (int64_t width = 1; width <= 19; ++width)
      shapes.push_back({1 + (height + width) % 5 / 4, 3, height, width});
  return shapes;
}

std::vector<Index> sequences() {
  std::vector<Index> shapes{{1, 5, 301}};
  for (int64_t length = 1; length <= 70; ++length)
    shapes.push_back({1 + length % 7 / 6, 5, length});
  return shapes;
}

TEST(EverySize, OfAUnet) { checkSizes(unet, {1, 3, 24, 32}, images(), {.threads = 3}); }

// At a typical size of 1, every broadcast and every tile would fit by coincidence.
TEST(EverySize, OfAUnetThatIsPlannedForOnePixel) {
  checkSizes(unet, {1, 3, 1, 1}, images(), {testedCpus().back(), 2, Algorithm::winograd}, Layout::blocked8);
}

// At the typical size most taps read only padding and are skipped. At other sizes, none are or nearly all.
TEST(EverySize, OfAConvThatIsWiderThanItsInput) {
  auto network = [](Trial &trial, const Term &x) {
    return conv(trial, x,
                {24,
                 {{.kernel = 3, .dilation = 6, .before = 6, .after = 6},
                  {.kernel = 7, .stride = 2, .dilation = 2, .before = 9, .after = 6}}});
  };
  checkSizes(network, {1, 3, 5, 6}, images(), {.threads = 2, .algorithm = Algorithm::direct});
}

// Its rows are short at the typical size, so both spatial axes are taken as one.
TEST(EverySize, OfAPointwiseConv) {
  auto network = [](Trial &trial, const Term &x) {
    return map("tanh", {conv(trial, x, {40, centred(x, 1)})});
  };
  checkSizes(network, {1, 3, 12, 3}, images(), {.threads = 2});
}

// Term by term, the lower bound of H·W − H is far below zero.
TEST(EverySize, OfAGatherFromAxesThatAreJoined) {
  auto network = [](Trial &, const Term &x) {
    const Term cropped = pad(x, "constant", {0, 0, 0, 0}, {0, 0, 0, -1});
    return gather(flatten(cropped, 2), 2, {3, 0});
  };
  checkSizes(network, {1, 3, 4, 5}, {{1, 3, 2, 3}, {2, 3, 5, 9}}, {});
}

// Away from the ends these taps repeat, and are not worked out at the call.
TEST(EverySize, OfFiltersAlongARow) {
  auto network = [](Trial &, const Term &x) {
    Term y = pool(pad(x, "reflect", {0, 0, 3}, {0, 0, 2}), "mean", {{4, 2, 1, 1, 1}});
    y = pool(upsample(y, "linear", 3), "max", {{3, 2, 2, 1, 1}}, /*ceilMode=*/true);
    return upsample(y, "nearest", 2);
  };
  std::vector<Index> shapes{{2, 3, 5003}};
  for (int64_t length = 4; length <= 400; length += 1 + length / 100)
    shapes.push_back({1, 3, length});
  checkSizes(network, {1, 3, 1000}, shapes, {.threads = 3});
  checkSizes(network, {1, 3, 100}, shapes, {testedCpus().back()}, Layout::blocked8);
}

TEST(EverySize, OfAVocoder) { checkSizes(vocoder, {1, 5, 64}, sequences(), {.threads = 3}); }

TEST(EverySize, OfAVocoderInChannelsLast) {
  checkSizes(vocoder, {2, 5, 3}, sequences(), {testedCpus().back(), 1, Algorithm::winograd},
             Layout::channelsLast);
}

} // namespace
} // namespace lamella::test
