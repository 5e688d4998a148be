// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=skylake-avx512 %s | FileCheck %s

!x = tensor<2x64x40x3xf32>

// CHECK-LABEL: func @every_axis(
// CHECK-NEXT: %[[X:.*]] = lamella.reshape %arg0 to [15360]
// CHECK-NEXT: %[[Y:.*]] = lamella.kernel(%[[X]])
// CHECK: lamella.reshape %[[Y]] to [2, 64, 40, 3]
func.func @every_axis(%x: !x) -> !x {
  %y = lamella.map "tanh"(%x) : (!x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @up_to_a_broadcast(
// CHECK: lamella.map "mul"{{.*}} : (tensor<2x64x120xf32>, tensor<64x1xf32>)
func.func @up_to_a_broadcast(%x: !x, %scale: tensor<64x1x1xf32>) -> !x {
  %y = lamella.map "mul"(%x, %scale) : (!x, tensor<64x1x1xf32>) -> !x
  return %y : !x
}

// CHECK-LABEL: func @not_across_a_broadcast(
// CHECK-NOT: lamella.reshape
// CHECK: return
func.func @not_across_a_broadcast(%x: !x, %scale: tensor<3xf32>) -> !x {
  %y = lamella.map "mul"(%x, %scale) : (!x, tensor<3xf32>) -> !x
  return %y : !x
}

// The padding would be taken for a broadcast.
// CHECK-LABEL: func @not_under_padding(
// CHECK-NOT: lamella.reshape
// CHECK: return
func.func @not_under_padding(%x: tensor<2x64x1x1xf32>, %w: tensor<64x64x1x1xf32>) -> !x {
  %y = lamella.conv %x weight %w stride [1, 1] dilation [1, 1] padding [0, 0] [39, 2]
      : (tensor<2x64x1x1xf32>, tensor<64x64x1x1xf32>) -> !x
  return %y : !x
}
