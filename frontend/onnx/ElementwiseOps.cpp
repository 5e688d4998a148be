// Elementwise functions and casts.
#include "frontend/onnx/OpImporters.h"

namespace lamella::onnx {
namespace {

Term combined(StringRef function, ArrayRef<Term> operands, const ElementType &type) {
  Term result = operands[0];
  for (const Term &operand : operands.drop_front())
    result = mapped(function, {result, operand}, type);
  return result;
}

Term castTo(const Term &input, const ElementType &type) {
  // ONNX saturates these by default, where Lamella's cast overflows as IEEE 754 does.
  if (type.isFloat && type.bytes == 1)
    fail("expected a cast to a float of 16 bits or more, found {0}", type.name);
  return converted(input, type);
}

} // namespace

OpImporter unary(StringRef function) {
  return [=](const Call &call) { return mapped(function, call.term(0), call.term(0).type()); };
}

OpImporter arithmetic(StringRef function) {
  bool takesOne = function == "add" || function == "min" || function == "max";
  return [=](const Call &call) {
    if (!takesOne)
      call.term(1);
    return combined(function, call.terms(), call.term(0).type());
  };
}

OpImporter predicate(StringRef function, size_t arity, Order order) {
  return [=](const Call &call) {
    call.term(arity - 1);
    std::vector<Term> operands = call.terms();
    if (order == Order::swapped)
      std::ranges::reverse(operands);
    return mapped(function, operands, elementType(DType::boolean));
  };
}

Results importMean(const Call &call) {
  const ElementType &wide = elementType(DType::f32);
  Term count = call.make(Array::scalar(call.terms().size(), wide));
  return mapped("div", {combined("add", call.terms(), wide), count}, call.term(0).type());
}

Results importWhere(const Call &call) {
  return mapped("where", {call.term(0), call.term(1), call.term(2)}, call.term(1).type());
}

Results importIsNaN(const Call &call) {
  const ElementType &truth = elementType(DType::boolean);
  return mapped("not", mapped("equal", {call.term(0), call.term(0)}, truth), truth);
}

Results importCast(const Call &call) { return castTo(call.term(0), elementType(call.integer("to"))); }
Results importCastLike(const Call &call) { return castTo(call.term(0), call.term(1).type()); }

Results importClip(const Call &call) {
  Term result = call.term(0);
  const ElementType &type = result.type();
  auto bound = [&](StringRef function, StringRef name, size_t input) {
    if (call.has(input))
      result = mapped(function, {result, reshaped(call.term(input), {})}, type);
    else if (call.has(name))
      result = mapped(function, {result, call.make(Array::scalar(call.real(name), type))}, type);
  };
  bound("max", "min", 1);
  bound("min", "max", 2);
  return result;
}

Results importGelu(const Call &call) {
  return unary(call.choice<StringRef>("approximate", {{"none", "gelu"}, {"tanh", "gelu_tanh"}}))(call);
}

Results importHardSigmoid(const Call &call) {
  Value x = call.value(0);
  Value line = add(mul(x, call.real("alpha", 0.2), inF32()), call.real("beta", 0.5));
  return min(max(line, 0), 1, like(x));
}

Results importLeakyRelu(const Call &call) { return leakyRelu(call.value(0), call.real("alpha", 0.01)); }

// Before opset 7, a vector of slopes lies along the channels, and not along the last axis.
Results importPRelu(const Call &call) {
  return call.opset() < 7 ? prelu(call.value(0), call.value(1)) : arithmetic("prelu")(call);
}

Results importElu(const Call &call) { return elu(call.value(0), call.real("alpha", 1)); }

// α (exp(x/α) − 1) below zero, and x above it.
Results importCelu(const Call &call) {
  Value x = call.value(0);
  double alpha = call.real("alpha", 1);
  if (alpha <= 0)
    fail("expected a positive 'alpha', found {0}", alpha);
  return mul(elu(div(x, alpha, inF32())), alpha, like(x));
}

Results importSelu(const Call &call) {
  Value x = call.value(0);
  return mul(elu(x, call.real("alpha", 1.6732632423543772), inF32()), call.real("gamma", 1.0507009873554805),
             like(x));
}

Results importSoftsign(const Call &call) { return div(call.value(0), add(abs(call.value(0)), 1, inF32())); }

Results importSwish(const Call &call) {
  Value x = call.value(0);
  double alpha = call.real("alpha", 1);
  return alpha == 1 ? silu(x) : mul(x, sigmoid(mul(x, alpha, inF32())));
}

} // namespace lamella::onnx
