// A decoder block in the dialect, to follow through the compiler one pass at a time. Each pass reads what the
// one before it printed:
//
//   lamella-opt examples/block.mlir --lamella-deconv-to-conv
//     The deconv becomes a conv in 2 x 2 phases, which multiplies no inserted zero.
//
//   lamella-opt examples/block.mlir --lamella-deconv-to-conv --lamella-expand --lamella-fuse
//     The ops are grouped into `lamella.kernel` regions.
//
//   lamella-opt examples/block.mlir --lamella-pipeline=cpu=haswell
//     All the passes. Tensors have layouts, kernels have tiles, and `@prepare` packs the weights.
//
// It is also a model: lamella run examples/block.mlir --random-inputs

func.func @main(%x: tensor<1x64x32x32xf32> {lamella.name = "x"}) -> (tensor<1x32x64x64xf32> {lamella.name = "y"}) {
  %weight = lamella.constant dense<0.03125> : tensor<64x32x4x4xf32>
  %up = lamella.deconv %x weight %weight stride [2, 2] dilation [1, 1] padding [1, 1] [1, 1] output_padding [0, 0]
      : (tensor<1x64x32x32xf32>, tensor<64x32x4x4xf32>) -> tensor<1x32x64x64xf32> loc("up")
  %mean, %variance = lamella.moments %up groups 8
      : (tensor<1x32x64x64xf32>) -> (tensor<1x8xf32>, tensor<1x8xf32>) loc("norm")
  %norm = lamella.group_norm %up mean %mean variance %variance groups 8 eps 1.0e-5
      : (tensor<1x32x64x64xf32>, tensor<1x8xf32>, tensor<1x8xf32>) -> tensor<1x32x64x64xf32> loc("norm")
  %y = lamella.map "silu"(%norm) : (tensor<1x32x64x64xf32>) -> tensor<1x32x64x64xf32> loc("y")
  return %y : tensor<1x32x64x64xf32>
}
