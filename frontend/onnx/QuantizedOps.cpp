// Quantized ops. An integer conv is a float conv between `dequantize` and `quantize`, as in a QDQ model.
#include "frontend/onnx/OpImporters.h"

namespace lamella::onnx {
namespace {

QuantizationOptions quantization(const Operand &scale, const Value &zeroPoint, int64_t axis) {
  auto isPerAxis = [](const Value &parameter) { return parameter && parameter.extents().product() != 1; };
  // With one scale and one zero point, ONNX ignores the axis, and the tensor need not have it.
  return {scale, zeroPoint ? std::optional<Operand>(zeroPoint) : std::nullopt,
          isPerAxis(scale.tensor) || isPerAxis(zeroPoint) ? axis : 0};
}

QuantizationOptions quantizationOf(const Call &call) {
  if (int64_t size = call.integer("block_size", 0); size != 0)
    fail("expected a scale for the tensor or for each position of an axis, found blocks of {0}", size);
  return quantization(call.value(1), call.optionalValue(2), call.integer("axis", 1));
}

const ElementType &outputType(const Call &call, const ElementType &fallback) {
  int64_t code = call.integer("output_dtype", 0);
  return elementType(code != 0 ? code : fallback.code);
}

DType byteType(const ElementType &type) {
  if (type.dtype != DType::s8 && type.dtype != DType::u8)
    fail("expected to quantize to int8 or uint8, found {0}", type.name);
  return type.dtype;
}

} // namespace

Results importQuantizeLinear(const Call &call) {
  const ElementType &type = outputType(call, call.has(2) ? call.term(2).type() : elementType(DType::u8));
  return quantize(call.value(0), byteType(type), quantizationOf(call));
}

Results importDequantizeLinear(const Call &call) {
  return dequantize(call.value(0), quantizationOf(call),
                    {.dtype = outputType(call, call.term(1).type()).dtype});
}

Results importConvInteger(const Call &call) {
  Value input = dequantize(call.value(0), quantization(1, call.optionalValue(2), 1));
  Value weight = dequantize(call.value(1), quantization(1, call.optionalValue(3), 0));
  return cast(convolve(call, input, weight, {}, Algorithm::direct), DType::s32);
}

// The bias is in units of the input's scale times the weight's.
Results importQLinearConv(const Call &call) {
  Value input = dequantize(call.value(0), quantization(call.value(1), call.value(2), 1));
  Value weight = dequantize(call.value(3), quantization(call.value(4), call.value(5), 0));
  Value bias;
  if (call.has(8)) {
    Term unit = mapped("mul", {call.term(1), call.term(4)}, elementType(DType::f32));
    bias = dequantize(call.value(8), quantization(unit.value(), {}, 0));
  }
  return quantize(convolve(call, input, weight, bias), byteType(call.term(7).type()),
                  quantization(call.value(6), call.value(7), 1));
}

} // namespace lamella::onnx
