// Matrix products, and attention.
#include "dialect/Constraints.h"
#include "frontend/onnx/OpImporters.h"

#include <cmath>
#include <numeric>

namespace lamella::onnx {
namespace {

Value scaled(const Value &x, double factor) { return factor == 1 ? x : mul(x, factor); }

/// `[batch, heads, length, size]`, from that or from `[batch, length, heads·size]`.
Term byHead(const Call &call, size_t input, StringRef headCount) {
  const Term &x = call.term(input);
  expectRank(x, 3, 4);
  if (x.rank() == 4)
    return x;
  const Shape &shape = x.shape();
  int64_t heads = call.integer(headCount);
  if (heads < 1 || shape[2] % heads != 0)
    fail("expected '{0}' to divide {1}, found {2}", headCount, shape[2], heads);
  return transposed(reshaped(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

/// Repeats each head of the keys or the values for the query heads that share it.
Term forEachHead(const Term &x, int64_t heads) {
  const Shape &shape = x.shape();
  if (shape[1] == heads)
    return x;
  if (shape[1] == 0 || heads % shape[1] != 0)
    fail("expected a number of heads that divides the queries' {0}, found {1}", heads, shape[1]);
  Term apart = reshaped(x, {shape[0], shape[1], 1, shape[2], shape[3]});
  return reshaped(broadcasted(apart, {shape[0], shape[1], heads / shape[1], shape[2], shape[3]}),
                  {shape[0], heads, shape[2], shape[3]});
}

/// Whether each query may see each key. Two vectors broadcast, so no square table is stored.
Value causalMask(const Call &call, int64_t queries, int64_t keys) {
  auto positions = [&](int64_t count, const Shape &shape) {
    if (count > Array::kMaxCount)
      fail("expected a causal sequence of at most {0} positions, found {1}", Array::kMaxCount, count);
    Array array{&elementType(DType::f32), shape, std::vector<Scalar>(count)};
    std::iota(array.values.begin(), array.values.end(), Number{0});
    return call.make(std::move(array)).value();
  };
  Value key = positions(keys, {keys});
  return lessEqual(key, positions(queries, {queries, 1}));
}

} // namespace

Results importMatMul(const Call &call) { return matmul(call.value(0), call.value(1)); }

Results importGemm(const Call &call) {
  expectRank(call.term(0), 2, 2);
  expectRank(call.term(1), 2, 2);
  Value a = (call.flag("transA") ? transposed(call.term(0), {1, 0}) : call.term(0)).value(),
        b = call.value(1);
  double alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  Value c = beta == 0 ? Value() : call.optionalValue(2);
  if (call.flag("transB") && alpha == 1 && c && c.extents() == b.extents().first(1))
    return linear(a, b, scaled(c, beta));
  Value result = scaled(call.flag("transB") ? linear(a, b) : matmul(a, b), alpha);
  if (c && ir::broadcastShapes(result.extents(), c.extents()) != result.extents())
    fail("expected an addend that broadcasts to {0}, found {1}", result.extents().str(), c.extents().str());
  return c ? add(result, scaled(c, beta)) : result;
}

// softmax(scale · Q Kᵀ + mask) V
Results importAttention(const Call &call) {
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  Term queries = byHead(call, 0, "q_num_heads");
  int64_t heads = queries.shape()[1];
  Term keys = forEachHead(byHead(call, 1, "kv_num_heads"), heads);
  Term values = forEachHead(byHead(call, 2, "kv_num_heads"), heads);

  Value scores = matmul(queries.value(), transposed(keys, {0, 1, 3, 2}).value(), inF32());
  scores = scaled(scores, call.real("scale", 1 / std::sqrt(static_cast<double>(queries.shape()[3]))));
  if (double cap = call.real("softcap", 0); cap != 0)
    scores = mul(tanh(div(scores, cap)), cap);
  if (Value mask = call.optionalValue(3))
    scores = mask.dtype() == DType::boolean ? where(mask, scores, kHidden) : add(scores, mask);
  if (call.flag("is_causal"))
    scores = where(causalMask(call, queries.shape()[2], keys.shape()[2]), scores, kHidden);

  Term result = matmul(softmax(scores, -1), values.value(), like(queries.value()));
  if (call.term(0).rank() == 4)
    return result;
  Shape shape = result.shape();
  return reshaped(transposed(result, {0, 2, 1, 3}), {shape[0], shape[2], product({shape[1], shape[3]})});
}

} // namespace lamella::onnx
