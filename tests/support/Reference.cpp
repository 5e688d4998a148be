#include "tests/support/Reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace lamella::reference {
namespace {

Index spatialPart(const Index &index) { return {index.begin() + 2, index.end()}; }

Index withSpatial(int64_t first, int64_t second, Index spatial) {
  spatial.insert(spatial.begin(), {first, second});
  return spatial;
}

bool contains(const Index &shape, const Index &index) {
  for (size_t a = 0; a < shape.size(); ++a)
    if (index[a] < 0 || index[a] >= shape[a])
      return false;
  return true;
}

/// Where `tap` of the window at `position` lies.
Index slide(const Windows &windows, const Index &position, const Index &tap) {
  Index reached;
  for (size_t a = 0; a < windows.size(); ++a)
    reached.push_back(position[a + 2] * windows[a].stride + tap[a] * windows[a].dilation - windows[a].before);
  return reached;
}

Index broadcastShapes(Index a, Index b) {
  a.insert(a.begin(), std::max(a.size(), b.size()) - a.size(), 1);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis)
    a[axis] = a[axis] == 1 ? b[axis] : a[axis];
  return a;
}

double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double smaller(double a, double b) { return -larger(-a, -b); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return larger(x, 0) + std::log1p(std::exp(-std::abs(x))); }
double hardsigmoid(double x) { return smaller(larger(x + 3, 0), 6) / 6; }
double geluTanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Array resampleAxis(const Array &x, int64_t axis, const std::string &mode, const std::string &coordinates,
                   int64_t size) {
  Index shape = x.shape;
  int64_t extent = std::exchange(shape[axis], size);
  return Array::generate(shape, [&](Index at) {
    // The output lies at top / bottom.
    int64_t o = at[axis], top = o * extent, bottom = size;
    if (coordinates == "half_pixel")
      top = (2 * o + 1) * extent - size, bottom = 2 * size;
    if (coordinates == "align_corners")
      top = o * (extent - 1), bottom = std::max<int64_t>(size - 1, 1);
    top = std::clamp<int64_t>(top, 0, (extent - 1) * bottom);
    at[axis] = top / bottom;
    double left = x[at], fraction = double(top % bottom) / double(bottom);
    if (fraction == 0)
      return left;
    ++at[axis];
    if (mode == "nearest")
      return coordinates != "asymmetric" && fraction >= 0.5 ? x[at] : left;
    return left * (1 - fraction) + x[at] * fraction;
  });
}

} // namespace

int64_t product(const Index &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

void forEach(const Index &shape, const std::function<void(const Index &)> &visit) {
  Index index(shape.size(), 0);
  for (int64_t left = product(shape); left > 0; --left) {
    visit(index);
    for (size_t a = shape.size(); a-- > 0;) {
      if (++index[a] < shape[a])
        break;
      index[a] = 0;
    }
  }
}

Array Array::generate(const Index &shape, const std::function<double(const Index &)> &element) {
  Array result(shape, {});
  forEach(shape, [&](const Index &index) { result.values.push_back(element(index)); });
  return result;
}

int64_t Array::offset(const Index &index) const {
  int64_t total = 0;
  for (size_t a = 0; a < shape.size(); ++a)
    total = total * shape[a] + (shape[a] == 1 ? 0 : index[a + index.size() - shape.size()]);
  return total;
}

Array conv(const Array &x, const Array &weight, const Array &bias, const Windows &windows, int64_t groups) {
  Index extents = spatialPart(x.shape), kernel = spatialPart(weight.shape),
        shape{x.shape[0], weight.shape[0]};
  for (size_t a = 0; a < windows.size(); ++a)
    shape.push_back(
        (extents[a] + windows[a].before + windows[a].after - windows[a].span()) / windows[a].stride + 1);
  int64_t inputs = weight.shape[1], outputs = weight.shape[0] / groups;
  int64_t image = product(extents), filter = product(kernel);
  return Array::generate(shape, [&](const Index &to) {
    double sum = bias[{to[1]}];
    forEach(kernel, [&](const Index &tap) {
      Index from = slide(windows, to, tap);
      if (!contains(extents, from))
        return;
      int64_t pixel = x.offset(withSpatial(to[0], to[1] / outputs * inputs, from));
      int64_t coefficient = weight.offset(withSpatial(to[1], 0, tap));
      for (int64_t i = 0; i < inputs; ++i)
        sum += x.values[pixel + i * image] * weight.values[coefficient + i * filter];
    });
    return sum;
  });
}

Array weightGradient(const Array &x, const Array &dy, const Windows &windows, int64_t groups) {
  Index extents = spatialPart(x.shape), kernel;
  for (const Window &window : windows)
    kernel.push_back(window.kernel);
  int64_t inputs = x.shape[1] / groups, outputs = dy.shape[1] / groups;
  int64_t image = product(extents), filter = product(kernel);
  Array dw = Array::generate(withSpatial(dy.shape[1], inputs, kernel), [](const Index &) { return 0; });
  forEach(dy.shape, [&](const Index &to) {
    double value = dy[to];
    forEach(kernel, [&](const Index &tap) {
      Index from = slide(windows, to, tap);
      if (!contains(extents, from))
        return;
      int64_t pixel = x.offset(withSpatial(to[0], to[1] / outputs * inputs, from));
      int64_t coefficient = dw.offset(withSpatial(to[1], 0, tap));
      for (int64_t i = 0; i < inputs; ++i)
        dw.values[coefficient + i * filter] += value * x.values[pixel + i * image];
    });
  });
  return dw;
}

Array deconv(const Array &x, const Array &weight, const Array &bias, const Windows &windows, int64_t groups) {
  Index extents, kernel = spatialPart(weight.shape);
  for (size_t a = 0; a < windows.size(); ++a) {
    const Window &w = windows[a];
    extents.push_back((x.shape[a + 2] - 1) * w.stride + w.span() - w.before - w.after + w.outputPadding);
  }
  int64_t inputs = weight.shape[0] / groups, outputs = weight.shape[1];
  int64_t image = product(extents), filter = product(kernel);
  Array y = Array::generate(withSpatial(x.shape[0], groups * outputs, extents),
                            [&](const Index &to) { return bias[{to[1]}]; });
  forEach(x.shape, [&](const Index &from) {
    double value = x[from];
    forEach(kernel, [&](const Index &tap) {
      Index to = slide(windows, from, tap);
      if (!contains(extents, to))
        return;
      int64_t pixel = y.offset(withSpatial(from[0], from[1] / inputs * outputs, to));
      int64_t coefficient = weight.offset(withSpatial(from[1], 0, tap));
      for (int64_t o = 0; o < outputs; ++o)
        y.values[pixel + o * image] += value * weight.values[coefficient + o * filter];
    });
  });
  return y;
}

Array matmul(const Array &a, const Array &b) {
  Index shape = broadcastShapes({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.insert(shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  return Array::generate(shape, [&](const Index &at) {
    Index left = at, right = at;
    double sum = 0;
    for (int64_t k = 0; k < a.shape.back(); ++k) {
      left.back() = right[at.size() - 2] = k;
      sum += a[left] * b[right];
    }
    return sum;
  });
}

Array pool(const Array &x, const std::string &kind, const Windows &windows, bool ceilMode) {
  Index extents = spatialPart(x.shape), kernel, padded, sizes;
  for (size_t a = 0; a < windows.size(); ++a) {
    const Window &w = windows[a];
    kernel.push_back(w.kernel);
    padded.push_back(extents[a] + w.after);
    // In ceil mode even the first window may hang over the end, and the slack is then negative.
    int64_t slack = w.before + padded[a] - w.span(), size = (slack + w.stride) / w.stride;
    sizes.push_back(size + (ceilMode && slack % w.stride != 0 && size * w.stride < w.before + extents[a]));
  }
  return Array::generate(withSpatial(x.shape[0], x.shape[1], sizes), [&](const Index &to) {
    double largest = -INFINITY, sum = 0, inside = 0, insidePadding = 0;
    forEach(kernel, [&](const Index &tap) {
      Index from = slide(windows, to, tap);
      insidePadding += std::ranges::equal(from, padded, std::less());
      if (!contains(extents, from))
        return;
      double value = x[withSpatial(to[0], to[1], from)];
      largest = larger(largest, value);
      sum += value;
      ++inside;
    });
    return kind == "max" ? largest : sum / (kind == "mean" ? inside : insidePadding);
  });
}

Array resample(const Array &x, const std::string &mode, const std::string &coordinates, const Index &size) {
  Array y = x;
  for (int64_t a = 0; a < std::ssize(size); ++a)
    y = resampleAxis(y, a + 2, mode, coordinates, size[a]);
  return y;
}

Array reduce(const Array &x, const std::string &kind, const Index &axes) {
  Index shape = x.shape;
  int64_t count = 1;
  for (int64_t axis : axes)
    count *= std::exchange(shape[axis], 1);
  bool isMax = kind == "max", isMin = kind == "min";
  Array y(shape, std::vector<double>(product(shape), isMax ? -INFINITY : isMin ? INFINITY : 0));
  forEach(x.shape, [&](const Index &at) {
    double &total = y.values[y.offset(at)];
    total = isMax ? larger(total, x[at]) : isMin ? smaller(total, x[at]) : total + x[at];
  });
  return kind == "mean" ? map("div", {y, double(count)}) : y;
}

Array variance(const Array &x, const Index &axes) {
  return reduce(map("square", {map("sub", {x, reduce(x, "mean", axes)})}), "mean", axes);
}

Array softmax(const Array &x, const Index &axes) {
  Array powers = map("exp", {map("sub", {x, reduce(x, "max", axes)})});
  return map("div", {powers, reduce(powers, "sum", axes)});
}

Array standardise(const Array &x, const Array &mean, const Array &variance, double eps) {
  return map("div", {map("sub", {x, mean}), map("sqrt", {map("add", {variance, eps})})});
}

const std::vector<Function> &functions() {
#define FORMULA(expression) [](double x, double y, double z) -> double { return (expression); }
  static const std::vector<Function> table{
      {"identity", 1, FORMULA(x)},
      {"relu", 1, FORMULA(larger(x, 0))},
      {"sigmoid", 1, FORMULA(sigmoid(x))},
      {"tanh", 1, FORMULA(std::tanh(x))},
      {"silu", 1, FORMULA(x * sigmoid(x))},
      {"gelu", 1, FORMULA(x / 2 * std::erfc(-x / std::numbers::sqrt2))},
      {"gelu_tanh", 1, FORMULA(geluTanh(x))},
      {"mish", 1, FORMULA(x * std::tanh(softplus(x)))},
      {"softplus", 1, FORMULA(softplus(x))},
      {"hardsigmoid", 1, FORMULA(hardsigmoid(x))},
      {"hardswish", 1, FORMULA(x * hardsigmoid(x))},
      {"exp", 1, FORMULA(std::exp(x))},
      {"log", 1, FORMULA(std::log(x))},
      {"sqrt", 1, FORMULA(std::sqrt(x))},
      {"rsqrt", 1, FORMULA(1 / std::sqrt(x))},
      {"erf", 1, FORMULA(std::erf(x))},
      {"sin", 1, FORMULA(std::sin(x))},
      {"cos", 1, FORMULA(std::cos(x))},
      {"abs", 1, FORMULA(std::abs(x))},
      {"neg", 1, FORMULA(-x)},
      {"square", 1, FORMULA(x * x)},
      {"reciprocal", 1, FORMULA(1 / x)},
      {"round", 1, FORMULA(std::nearbyint(x))},
      {"floor", 1, FORMULA(std::floor(x))},
      {"ceil", 1, FORMULA(std::ceil(x))},
      {"trunc", 1, FORMULA(std::trunc(x))},
      {"sign", 1,
       FORMULA(x > 0   ? 1
               : x < 0 ? -1
                       : x)},
      {"not", 1, FORMULA(x == 0)},
      {"add", 2, FORMULA(x + y)},
      {"sub", 2, FORMULA(x - y)},
      {"mul", 2, FORMULA(x * y)},
      {"div", 2, FORMULA(x / y)},
      {"pow", 2, FORMULA(std::pow(x, y))},
      {"min", 2, FORMULA(smaller(x, y))},
      {"max", 2, FORMULA(larger(x, y))},
      {"prelu", 2, FORMULA(x < 0 ? x * y : x)},
      {"elu", 2, FORMULA(x < 0 ? y * std::expm1(x) : x)},
      {"equal", 2, FORMULA(x == y)},
      {"less", 2, FORMULA(x < y)},
      {"less_equal", 2, FORMULA(x <= y)},
      {"and", 2, FORMULA(x != 0 && y != 0)},
      {"or", 2, FORMULA(x != 0 || y != 0)},
      {"xor", 2, FORMULA((x != 0) != (y != 0))},
      {"where", 3, FORMULA(x != 0 ? y : z)},
      {"fma", 3, FORMULA(x * y + z)},
  };
#undef FORMULA
  return table;
}

Array map(const std::string &function, const std::vector<Array> &operands) {
  auto apply =
      functions().at(std::ranges::find(functions(), function, &Function::name) - functions().begin()).apply;
  Index shape;
  for (const Array &operand : operands)
    shape = broadcastShapes(shape, operand.shape);
  return Array::generate(shape, [&](const Index &at) {
    auto operand = [&](size_t position) { return position < operands.size() ? operands[position][at] : 0; };
    return apply(operand(0), operand(1), operand(2));
  });
}

Array reshape(const Array &x, const Index &shape) { return {shape, x.values}; }

Array transpose(const Array &x, const Index &perm) {
  Index shape, from(perm.size());
  for (int64_t axis : perm)
    shape.push_back(x.shape[axis]);
  return Array::generate(shape, [&](const Index &to) {
    for (size_t a = 0; a < perm.size(); ++a)
      from[perm[a]] = to[a];
    return x[from];
  });
}

Array gather(const Array &x, int64_t axis, const Index &indices) {
  Index shape = x.shape;
  shape[axis] = std::ssize(indices);
  return Array::generate(shape, [&](Index at) {
    at[axis] = indices[at[axis]];
    return x[at];
  });
}

Array concat(const Array &a, const Array &b, int64_t axis) {
  Index shape = a.shape;
  shape[axis] += b.shape[axis];
  return Array::generate(shape, [&](Index at) {
    if (at[axis] < a.shape[axis])
      return a[at];
    at[axis] -= a.shape[axis];
    return b[at];
  });
}

Array pad(const Array &x, const std::string &mode, const Index &before, const Index &after, double value) {
  Index shape = x.shape;
  for (size_t a = 0; a < shape.size(); ++a)
    shape[a] += before[a] + after[a];
  return Array::generate(shape, [&](Index at) {
    for (size_t a = 0; a < at.size(); ++a) {
      int64_t last = x.shape[a] - 1;
      at[a] -= before[a];
      if (mode == "reflect")
        at[a] = last - std::abs(last - std::abs(at[a]));
      if (mode == "replicate")
        at[a] = std::clamp<int64_t>(at[a], 0, last);
      if (mode == "circular")
        at[a] = (at[a] + x.shape[a]) % x.shape[a];
    }
    return contains(x.shape, at) ? x[at] : value;
  });
}

Array pixelShuffle(const Array &x, int64_t factor) {
  Index shape = x.shape;
  for (size_t a = 2; a < shape.size(); ++a) {
    shape[1] /= factor;
    shape[a] *= factor;
  }
  return Array::generate(shape, [&](Index at) {
    for (size_t a = 2; a < at.size(); ++a) {
      at[1] = at[1] * factor + at[a] % factor;
      at[a] /= factor;
    }
    return x[at];
  });
}

} // namespace lamella::reference
