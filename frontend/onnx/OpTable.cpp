#include "frontend/onnx/OpImporters.h"
#include "lamella/Load.h"

#include <algorithm>

namespace lamella {
namespace onnx {
namespace {

/// Sorted by name.
ArrayRef<OpEntry> opTable() {
  constexpr size_t kAny = std::numeric_limits<size_t>::max();
  constexpr StringRef kConv = "auto_pad dilations group kernel_shape pads strides";
  constexpr StringRef kReduce = "axes keepdims noop_with_empty_axes";
  constexpr StringRef kArg = "axis keepdims select_last_index";
  constexpr StringRef kOnConstants = "On constants alone.";
  constexpr StringRef kInference = "Not in training mode.";
  static const OpEntry table[] = {
      {"Abs", 1, "", unary("abs")},
      {"Add", 2, "", arithmetic("add")},
      {"And", 2, "", predicate("and", 2)},
      {"ArgMax", 1, kArg, importArgMax},
      {"ArgMin", 1, kArg, importArgMin},
      {"Attention", 4,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
       importAttention, "No cache of keys and values. The first output alone. A fully masked row gives NaN."},
      {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       importAveragePool},
      {"BatchNormalization", 5, "epsilon momentum spatial training_mode", importBatchNormalization,
       kInference},
      {"Cast", 1, "round_mode saturate to", importCast, "Integers saturate. Not to a float of 8 bits."},
      {"CastLike", 2, "round_mode saturate", importCastLike, "As `Cast`."},
      {"Ceil", 1, "", unary("ceil")},
      {"Celu", 1, "alpha", importCelu},
      {"Clip", 3, "max min", importClip},
      {"Concat", kAny, "axis", importConcat},
      {"Constant", 0, "value value_float value_floats value_int value_ints", importConstant},
      {"ConstantOfShape", 1, "value", importConstantOfShape},
      {"Conv", 3, kConv, importConv},
      {"ConvInteger", 4, kConv, importConvInteger},
      {"ConvTranspose", 3, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       importConvTranspose},
      {"Cos", 1, "", unary("cos")},
      {"DepthToSpace", 1, "blocksize mode", importDepthToSpace},
      {"DequantizeLinear", 3, "axis block_size output_dtype", importDequantizeLinear, "Not in blocks."},
      {"Div", 2, "", arithmetic("div")},
      {"Dropout", 3, "ratio seed", importDropout, "Not in training mode. The first output alone."},
      {"Elu", 1, "alpha", importElu},
      {"Equal", 2, "", predicate("equal", 2)},
      {"Erf", 1, "", unary("erf")},
      {"Exp", 1, "", unary("exp")},
      {"Expand", 2, "", importExpand},
      {"Flatten", 1, "axis", importFlatten},
      {"Floor", 1, "", unary("floor")},
      {"Gather", 2, "axis", importGather, "With constant indices."},
      {"Gelu", 1, "approximate", importGelu},
      {"Gemm", 3, "alpha beta transA transB", importGemm},
      {"GlobalAveragePool", 1, "", globalPool(Reduction::mean)},
      {"GlobalMaxPool", 1, "", globalPool(Reduction::max)},
      {"Greater", 2, "", predicate("less", 2, Order::swapped)},
      {"GreaterOrEqual", 2, "", predicate("less_equal", 2, Order::swapped)},
      {"GroupNormalization", 3, "epsilon num_groups stash_type", importGroupNormalization},
      {"HardSigmoid", 1, "alpha beta", importHardSigmoid},
      {"HardSwish", 1, "", unary("hardswish")},
      {"Identity", 1, "", importIdentity},
      {"If", 1, "else_branch then_branch", importIf, "With a constant condition."},
      {"InstanceNormalization", 3, "epsilon", importInstanceNormalization},
      {"IsNaN", 1, "", importIsNaN},
      {"LayerNormalization", 3, "axis epsilon stash_type", importLayerNormalization},
      {"LeakyRelu", 1, "alpha", importLeakyRelu},
      {"Less", 2, "", predicate("less", 2)},
      {"LessOrEqual", 2, "", predicate("less_equal", 2)},
      {"Log", 1, "", unary("log")},
      {"LogSoftmax", 1, "axis", importLogSoftmax},
      {"MatMul", 2, "", importMatMul},
      {"Max", kAny, "", arithmetic("max")},
      {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", importMaxPool,
       "The first output alone."},
      {"Mean", kAny, "", importMean},
      {"Min", kAny, "", arithmetic("min")},
      {"Mish", 1, "", unary("mish")},
      {"Mod", 2, "fmod", importMod, kOnConstants},
      {"Mul", 2, "", arithmetic("mul")},
      {"Neg", 1, "", unary("neg")},
      {"Not", 1, "", predicate("not", 1)},
      {"Or", 2, "", predicate("or", 2)},
      {"PRelu", 2, "", importPRelu},
      {"Pad", 4, "mode pads value", importPad, "With a constant value."},
      {"Pow", 2, "", arithmetic("pow")},
      {"QLinearConv", 9, kConv, importQLinearConv},
      {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate", importQuantizeLinear,
       "To int8 or uint8. Not in blocks."},
      {"RMSNormalization", 2, "axis epsilon stash_type", importRmsNormalization},
      {"Range", 3, "", importRange, kOnConstants},
      {"Reciprocal", 1, "", unary("reciprocal")},
      {"ReduceL1", 2, kReduce, reduction(Reduction::l1)},
      {"ReduceL2", 2, kReduce, reduction(Reduction::l2)},
      {"ReduceLogSum", 2, kReduce, reduction(Reduction::logSum)},
      {"ReduceMax", 2, kReduce, reduction(Reduction::max)},
      {"ReduceMean", 2, kReduce, reduction(Reduction::mean)},
      {"ReduceMin", 2, kReduce, reduction(Reduction::min)},
      {"ReduceProd", 2, kReduce, reduction(Reduction::product), kOnConstants},
      {"ReduceSum", 2, kReduce, reduction(Reduction::sum)},
      {"ReduceSumSquare", 2, kReduce, reduction(Reduction::sumSquare)},
      {"Relu", 1, "", unary("relu")},
      {"Reshape", 2, "allowzero", importReshape},
      {"Resize", 4,
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode",
       importResize, "No antialias with `tf_crop_and_resize`."},
      {"Round", 1, "", unary("round")},
      {"Selu", 1, "alpha gamma", importSelu},
      {"Shape", 1, "end start", importShape},
      {"Sigmoid", 1, "", unary("sigmoid")},
      {"Sign", 1, "", unary("sign")},
      {"Sin", 1, "", unary("sin")},
      {"Size", 1, "", importSize},
      {"Slice", 5, "axes ends starts", importSlice},
      {"Softmax", 1, "axis", importSoftmax},
      {"Softplus", 1, "", unary("softplus")},
      {"Softsign", 1, "", importSoftsign},
      {"SpaceToDepth", 1, "blocksize", importSpaceToDepth},
      {"Split", 2, "axis num_outputs split", importSplit},
      {"Sqrt", 1, "", unary("sqrt")},
      {"Squeeze", 2, "axes", importSqueeze},
      {"Sub", 2, "", arithmetic("sub")},
      {"Sum", kAny, "", arithmetic("add")},
      {"Swish", 1, "alpha", importSwish},
      {"Tanh", 1, "", unary("tanh")},
      {"Tile", 2, "", importTile},
      {"Transpose", 1, "perm", importTranspose},
      {"Unsqueeze", 2, "axes", importUnsqueeze},
      {"Upsample", 2, "mode scales", importUpsample},
      {"Where", 3, "", importWhere},
      {"Xor", 2, "", predicate("xor", 2)},
  };
  return table;
}

} // namespace

const OpEntry *findOp(StringRef name) {
  ArrayRef<OpEntry> table = opTable();
  const auto *found = std::ranges::lower_bound(table, name, std::less(), &OpEntry::name);
  return found != table.end() && found->name == name ? found : nullptr;
}

} // namespace onnx

std::vector<OnnxOp> supportedOnnxOps() {
  std::vector<OnnxOp> ops;
  for (const onnx::OpEntry &op : onnx::opTable())
    ops.push_back({op.name, op.attributes, op.limits});
  return ops;
}

} // namespace lamella
