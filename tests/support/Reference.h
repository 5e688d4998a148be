// What each op means, in double precision: slow, obvious, and sharing no code with the compiler.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace lamella::reference {

/// A shape, or a position in one.
using Index = std::vector<int64_t>;

/// Visits the positions of `shape` in row-major order.
void forEach(const Index &shape, const std::function<void(const Index &)> &visit);
int64_t product(const Index &shape);

struct Array {
  Array() = default;
  Array(double number) : values{number} {}
  Array(Index shape, std::vector<double> values) : shape(std::move(shape)), values(std::move(values)) {}
  static Array generate(const Index &shape, const std::function<double(const Index &)> &element);

  int64_t rank() const { return std::ssize(shape); }
  /// Broadcasts: leading entries of a longer index are ignored, as is any on an axis of extent 1.
  int64_t offset(const Index &index) const;
  double operator[](const Index &index) const { return values.at(offset(index)); }

  Index shape;
  std::vector<double> values;
};

/// One spatial axis of a conv, a deconv or a pool.
struct Window {
  int64_t kernel = 1, stride = 1, dilation = 1, before = 0, after = 0, outputPadding = 0;
  int64_t span() const { return (kernel - 1) * dilation + 1; }
};
using Windows = std::vector<Window>;

Array conv(const Array &x, const Array &weight, const Array &bias, const Windows &windows, int64_t groups);
Array deconv(const Array &x, const Array &weight, const Array &bias, const Windows &windows, int64_t groups);
/// Of a conv's weight, from its input and the gradient of its result.
Array weightGradient(const Array &x, const Array &dy, const Windows &windows, int64_t groups);
/// Both sides have rank 2 or more.
Array matmul(const Array &a, const Array &b);

/// `kind` is "max", "mean", or "mean_with_padding".
Array pool(const Array &x, const std::string &kind, const Windows &windows, bool ceilMode);
/// `mode` is "nearest" or "linear", and `coordinates` "half_pixel", "align_corners" or "asymmetric".
Array resample(const Array &x, const std::string &mode, const std::string &coordinates, const Index &size);

/// `kind` is "sum", "mean", "max" or "min". The axes keep an extent of 1.
Array reduce(const Array &x, const std::string &kind, const Index &axes);
Array variance(const Array &x, const Index &axes);
Array softmax(const Array &x, const Index &axes);
/// `(x − mean) / sqrt(variance + eps)`
Array standardise(const Array &x, const Array &mean, const Array &variance, double eps);

struct Function {
  std::string name;
  size_t arity;
  double (*apply)(double, double, double);
};
const std::vector<Function> &functions();
Array map(const std::string &function, const std::vector<Array> &operands);

Array reshape(const Array &x, const Index &shape);
Array transpose(const Array &x, const Index &perm);
Array gather(const Array &x, int64_t axis, const Index &indices);
Array concat(const Array &a, const Array &b, int64_t axis);
/// `mode` is "constant", "reflect", "replicate" or "circular".
Array pad(const Array &x, const std::string &mode, const Index &before, const Index &after, double value);
Array pixelShuffle(const Array &x, int64_t factor);

} // namespace lamella::reference
