// Each of these adds one op to a trial's graph, and computes its reference answer.
#pragma once

#include "tests/support/Trial.h"

namespace lamella::test {

/// A conv or a deconv with fresh weights.
struct Layer {
  int64_t channels = 1;
  Windows windows;
  int64_t groups = 1;
  bool hasBias = true;
  bool weightsAreInputs = false;
};
Term conv(Trial &trial, const Term &x, const Layer &layer);
Term deconv(Trial &trial, const Term &x, const Layer &layer);
/// An odd kernel on every spatial axis of `x`, padded so that a stride of 1 keeps the extents.
Windows centred(const Term &x, int64_t kernel, int64_t stride = 1);

/// Any values of s8 or u8. Those of s8 are at most `largest` in magnitude.
Array randomBytes(Trial &trial, const Index &shape, DType dtype, int64_t largest = 128);
enum class ZeroPoint : uint8_t { none, common, perChannel, atRunTime };
/// With a scale of 1 and a fresh zero point.
Term dequantized(Trial &trial, const Term &bytes, int64_t axis, ZeroPoint kind);
Term cast(const Term &x, DType dtype);

/// With a fresh weight and bias.
Term linear(Trial &trial, const Term &x, int64_t features);
Term batchNorm(Trial &trial, const Term &x);
Term layerNorm(Trial &trial, const Term &x);

struct Statistics {
  Term mean, variance;
};
Statistics moments(const Term &x, int64_t groups);
/// The weight and the bias may be empty terms.
Term groupNorm(const Term &x, const Statistics &statistics, const Term &weight = {}, const Term &bias = {},
               double eps = 1e-5);

// The strings are those of the reference.
Term map(const std::string &function, const std::vector<Term> &operands);
Term matmul(const Term &a, const Term &b);
Term pool(const Term &x, const std::string &kind, const Windows &windows, bool ceilMode = false);
Term resample(const Term &x, const std::string &mode, const std::string &coordinates, const Index &size);
/// To the spatial extents of `other`.
Term resampleLike(const Term &x, const std::string &mode, const Term &other);
Term upsample(const Term &x, const std::string &mode, int64_t factor);
Term reduce(const Term &x, const std::string &kind, const Index &axes);
Term softmax(const Term &x, const Index &axes);

/// Joins the axes from `first` on.
Term flatten(const Term &x, int64_t first);
Term reshape(const Term &x, const Index &shape);
Term transpose(const Term &x, const Index &perm);
Term gather(const Term &x, int64_t axis, const Index &indices);
Term slice(const Term &x, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
Term concat(const Term &a, const Term &b, int64_t axis = 1);
Term pad(const Term &x, const std::string &mode, const Index &before, const Index &after, double value = 0);
Term pixelShuffle(const Term &x, int64_t factor);

} // namespace lamella::test
