#include "tests/support/Trial.h"

#include "tests/support/GuardedBuffer.h"
#include "tests/support/GuardedLibrary.h"

#include <cmath>
#include <deque>
#include <limits>
#include <malloc.h>
#include <numeric>
#include <ranges>

#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>

namespace lamella::test {
namespace {

using Placement = GuardedBuffer::Placement;

std::string tagOf(Layout layout, int64_t rank) {
  if (layout == Layout::plain)
    return "";
  std::string axes = std::string("dhw").substr(5 - rank);
  return layout == Layout::channelsLast ? "n" + axes + "c" : "nC" + axes + std::to_string(int(layout)) + "c";
}

/// The array that the caller holds. `filler` stands in the lanes past the last channel.
Array stored(const Array &logical, Layout layout, double filler) {
  if (layout == Layout::plain)
    return logical;
  int64_t channels = logical.shape[1], block = layout == Layout::channelsLast ? channels : int64_t(layout);
  Index shape = logical.shape;
  shape[1] = layout == Layout::channelsLast ? 1 : (channels + block - 1) / block;
  shape.push_back(block);
  return Array::generate(shape, [&](Index at) {
    at[1] = at[1] * block + at.back();
    at.pop_back();
    return at[1] < channels ? logical[at] : filler;
  });
}

Tensor toTensor(const Array &array, DType dtype) {
  Tensor tensor(array.shape, dtype);
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, array.values[i]);
  return tensor;
}

double dot(const Array &a, const Array &b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

std::span<const uint8_t> bytesOf(const Tensor &tensor) {
  return {static_cast<const uint8_t *>(tensor.data()), size_t(tensor.bytes())};
}

bool keepsSubnormals() {
  volatile float smallest = std::numeric_limits<float>::min();
  volatile float half = smallest / 2;
  return half * 2 == smallest;
}

/// While it lives, glibc fills what it allocates with the complement of the given byte. So a workspace starts
/// as NaN.
struct RubbishInFreshMemory {
  RubbishInFreshMemory() { mallopt(M_PERTURB, 0x100); }
  ~RubbishInFreshMemory() { mallopt(M_PERTURB, 0); }
};

/// Calls the model, or `library` at its sizes, and checks that it touches nothing but its outputs.
std::vector<Tensor> runGuarded(const Model &model, const std::vector<Tensor> &inputs, Placement placement,
                               const GuardedLibrary *library = nullptr) {
  std::deque<GuardedBuffer> buffers;
  std::vector<const void *> sources;
  std::vector<void *> targets;
  for (const Tensor &input : inputs) {
    std::ranges::copy(bytesOf(input), buffers.emplace_back(input.bytes(), placement).contents.begin());
    sources.push_back(buffers.back().contents.data());
  }
  for (const Port &port : model.outputs())
    targets.push_back(
        (port.overwrites ? buffers[*port.overwrites] : buffers.emplace_back(port.bytes, placement))
            .contents.data());

  if (library) {
    library->run(model.sizes(), sources, targets, placement);
  } else {
    const RubbishInFreshMemory rubbish;
    model.run(sources, targets);
  }

  EXPECT_TRUE(keepsSubnormals()) << "the call changed the floating-point mode";
  for (const GuardedBuffer &buffer : buffers)
    EXPECT_TRUE(buffer.guardsAreIntact()) << "the call wrote outside a buffer";
  for (size_t i = 0; i < inputs.size(); ++i)
    EXPECT_TRUE(std::ranges::count(targets, sources[i]) ||
                std::ranges::equal(buffers[i].contents, bytesOf(inputs[i])))
        << "the call changed input " << i;
  std::vector<Tensor> results;
  for (size_t i = 0; i < targets.size(); ++i)
    results.push_back(
        Tensor::borrow(model.outputs()[i].storedShape, model.outputs()[i].dtype, targets[i]).clone());
  return results;
}

void expectSameBits(const std::vector<Tensor> &found, const std::vector<Tensor> &expected,
                    const std::string &where) {
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(std::ranges::equal(bytesOf(found[i]), bytesOf(expected[i])))
        << "output " << i << " differs " << where;
}

std::mt19937_64 seededByTestName() {
  const testing::TestInfo *test = testing::UnitTest::GetInstance()->current_test_info();
  const char *extra = std::getenv("LAMELLA_SEED");
  std::string name = std::string(test->test_suite_name()) + test->name() + (extra ? extra : "");
  std::seed_seq seed(name.begin(), name.end());
  return std::mt19937_64(seed);
}

} // namespace

Array rounded(Array array, DType dtype) {
  Tensor tensor = toTensor(array, dtype);
  for (int64_t i = 0; i < tensor.count(); ++i)
    array.values[i] = tensor.get(i);
  return array;
}

std::string outline(const Graph &graph) {
  std::string text = graph.toMlir();
  return text.substr(0, std::min(text.find("\n#loc", text.find("return")), text.find("{-#")));
}

int effort() {
  const char *given = std::getenv("LAMELLA_EFFORT");
  return given ? std::stoi(given) : 1;
}

std::vector<std::string> testedCpus() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return {"", "haswell"};
#endif
  return {""};
}

std::vector<std::string> runnableCpus() {
  std::vector<std::string> cpus = testedCpus();
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl"))
    cpus.emplace_back("skylake-avx512");
  cpus.emplace_back("nehalem");
#endif
  return cpus;
}

Trial::Trial(Sizes sizes) : sizes(std::move(sizes)), random(seededByTestName()) {}

int64_t Trial::between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random); }

bool Trial::chance(double probability) { return std::bernoulli_distribution(probability)(random); }

Index Trial::permutation(int64_t count) {
  Index order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

Index Trial::shapeOf(const Extents &extents) const {
  Index shape;
  for (const Extent &extent : extents)
    shape.push_back(extent.with({sizes.begin(), sizes.end()}).typical());
  return shape;
}

Array Trial::data(const Index &shape, double deviation, double mean) {
  std::mt19937_64 own(random());
  std::uniform_int_distribution whole(-4, 4);
  std::normal_distribution normal(mean, deviation);
  return Array::generate(
      shape, [&](const Index &) { return wholeNumbers ? float(whole(own)) : float(normal(own)); });
}

void Trial::useWholeNumbers() {
  wholeNumbers = true;
  tolerance = 0;
}

Term Trial::input(const Array &values, Layout layout, DType dtype) {
  return input(values, values.shape, layout, dtype);
}

Term Trial::input(const Array &values, const Extents &shape, Layout layout, DType dtype) {
  Value value =
      graph.input("x" + std::to_string(inputs.size()), shape, {dtype, tagOf(layout, values.rank())});
  inputs.push_back(stored(values, layout, NAN));
  Array expected = rounded(values, dtype);
  if (const auto nudge = nudges.find(inputTerms.size()); nudge != nudges.end())
    expected = reference::map("add", {expected, nudge->second});
  return inputTerms.emplace_back(value, expected);
}

Term Trial::constant(const Array &values, DType dtype) {
  return {graph.constant(toTensor(values, dtype)), rounded(values, dtype)};
}

void Trial::output(const Term &term, Layout layout, const Value &overwrites) {
  ASSERT_EQ(shapeOf(term.value.extents()), term.shape());
  graph.output("y" + std::to_string(outputs.size()), term.value, {tagOf(layout, term.rank()), overwrites});
  outputs.push_back(stored(term.expected, layout, 0));
  outputTerms.push_back(term);
}

void Trial::differentiate(const std::function<void(Trial &)> &build) {
  // The difference is then off by about 1e-8, from its curvature and from its rounding alike.
  constexpr double kStep = 1e-8;
  const std::mt19937_64 start = random;
  build(*this);
  auto valuesOf = [](const std::vector<Term> &terms) {
    const auto values = std::views::transform(terms, &Term::value);
    return std::vector<Value>(values.begin(), values.end());
  };
  auto anyLayout = [&](const Term &x) {
    return x.rank() < 3 || chance(0.6) ? Layout::plain
                                       : pick({Layout::channelsLast, Layout::blocked8, Layout::blocked16});
  };

  const std::vector<Term> wanted = inputTerms;
  std::vector<Term> seeds;
  // A gradient may cancel to nothing, as a bias's does before a norm, and is then all rounding error.
  double scale = 0;
  for (const Term &y : outputTerms) {
    const Layout layout = anyLayout(y);
    seeds.push_back(input(data(y.shape()), y.value.extents(), layout));
    scale += dot(y.expected, y.expected) + dot(seeds.back().expected, seeds.back().expected);
  }

  for (const Value &gradient : gradients(valuesOf(outputTerms), valuesOf(seeds), valuesOf(wanted))) {
    const Term &x = wanted[slopes.size()];
    const Array direction = data(x.shape());
    Trial moved(sizes);
    moved.random = start;
    moved.nudges[slopes.size()] = reference::map("mul", {direction, kStep});
    build(moved);
    double change = 0;
    for (size_t i = 0; i < seeds.size(); ++i)
      change += dot(reference::map("sub", {moved.outputTerms[i].expected, outputTerms[i].expected}),
                    seeds[i].expected);

    const Layout layout = anyLayout(x);
    graph.output("y" + std::to_string(outputs.size() + slopes.size()), gradient, {tagOf(layout, x.rank())});
    slopes.push_back({stored(direction, layout, 0), change / kStep, 1e-5 * std::sqrt(scale)});
  }
}

void Trial::compare(const Tensor &found, size_t output) const {
  if (output < outputs.size())
    compare(found, outputs[output], "output " + std::to_string(output));
  else
    compare(found, slopes.at(output - outputs.size()), "output " + std::to_string(output));
}

// Along a direction of normal values, the error is about the length of the gradient's own error.
void Trial::compare(const Tensor &found, const Slope &slope, const std::string &name) const {
  ASSERT_EQ(found.count(), std::ssize(slope.direction.values)) << name;
  Array gradient = slope.direction;
  for (int64_t i = 0; i < found.count(); ++i)
    gradient.values[i] = found.get(i);
  EXPECT_NEAR(dot(gradient, slope.direction), slope.expected,
              tolerance * std::sqrt(dot(gradient, gradient)) + slope.noise)
      << "in " << name << ", a gradient";
}

void Trial::compare(const Tensor &found, const Array &expected, const std::string &name) const {
  ASSERT_EQ(found.count(), std::ssize(expected.values)) << name;
  Array nearest = rounded(expected, found.dtype());
  int64_t length = judgesRowByRow ? expected.shape.back() : found.count(), wrong = 0;
  testing::Message first;
  for (int64_t row = 0; row < found.count(); row += length) {
    double largest = 0;
    for (int64_t i = row; i < row + length; ++i)
      largest = std::isfinite(nearest.values[i]) ? std::max(largest, std::abs(nearest.values[i])) : largest;
    // Arithmetic may flush subnormal values to zero.
    double allowed = tolerance == 0 ? 0 : tolerance * largest + std::numeric_limits<float>::min();
    for (int64_t i = row; i < row + length; ++i) {
      double got = found.get(i), want = nearest.values[i];
      bool isRight = got == want || std::abs(got - want) <= allowed || (std::isnan(got) && std::isnan(want));
      if (!isRight && wrong++ < 5)
        first << "\n  element " << i << " is " << got << ", not " << want << " within " << allowed;
    }
  }
  EXPECT_EQ(wrong, 0) << "in " << name << ", stored as " << formatShape(found.shape()) << first;
}

void Trial::check(Algorithm algorithm) {
  checkOn(chance(0.5) ? testedCpus().front() : testedCpus().back(), algorithm);
}

void Trial::checkOn(const std::string &cpu, Algorithm algorithm) {
  SCOPED_TRACE("cpu '" + cpu + "', algorithm " + std::to_string(int(algorithm)) + "\n" + outline(graph));
  // Without this there would be no more threads than cores.
  tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 7);
  std::vector<Tensor> feeds, baseline;
  for (const Port &port : graph.inputs())
    feeds.push_back(toTensor(inputs[feeds.size()], port.dtype));

  for (auto [threads, placement] :
       {std::pair(1, Placement::endsAtFault), {2, Placement::startsAtFault}, {7, Placement::unaligned}}) {
    std::vector<Tensor> results =
        runGuarded(graph.compile({cpu, threads, algorithm, precision}), feeds, placement);
    if (baseline.empty()) {
      for (size_t i = 0; i < results.size(); ++i)
        compare(results[i], i);
      baseline = results;
    } else {
      expectSameBits(results, baseline, "on " + std::to_string(threads) + " threads");
    }
  }
}

void Trial::checkWith(const Model &model, const GuardedLibrary *library) const {
  std::vector<Tensor> feeds;
  for (const Port &port : model.inputs())
    feeds.push_back(toTensor(inputs[feeds.size()], port.dtype));
  for (Placement placement : {Placement::endsAtFault, Placement::startsAtFault, Placement::unaligned}) {
    const std::vector<Tensor> results = runGuarded(model, feeds, placement);
    for (size_t i = 0; i < results.size(); ++i)
      compare(results[i], i);
    if (library)
      expectSameBits(runGuarded(model, feeds, placement, library), results, "in the library");
  }
}

void Trial::checkLibrary(const std::string &cpu, const std::string &runner, Algorithm algorithm) {
  SCOPED_TRACE("cpu '" + cpu + "', algorithm " + std::to_string(int(algorithm)) + "\n" + outline(graph));
  TensorMap feeds;
  for (const Port &port : graph.inputs()) {
    const Tensor values = toTensor(inputs[feeds.size()], port.dtype);
    feeds.emplace(port.name, Tensor::copyOf(port.storedShape, port.dtype, std::as_bytes(bytesOf(values))));
  }
  writeSafetensors("in.safetensors", feeds);
  writeLibrary(graph, "model.so", {.cpu = cpu, .algorithm = algorithm, .precision = precision});
  const std::string command = runner + " model.so --inputs in.safetensors -o out.safetensors";
  ASSERT_EQ(std::system(command.c_str()), 0); // NOLINT(bugprone-command-processor)
  const TensorMap results = readSafetensors("out.safetensors");
  for (size_t i = 0; i < outputs.size() + slopes.size(); ++i)
    compare(results.at("y" + std::to_string(i)), i);
}

} // namespace lamella::test
