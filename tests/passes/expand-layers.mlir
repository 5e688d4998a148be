// RUN: lamella-opt --lamella-expand %s | FileCheck %s

!x = tensor<2x4x3x5xf32>
!last = tensor<2x3x5x4xf32>
!c = tensor<4xf32>
!g = tensor<2x2xf32>

// CHECK-LABEL: func @group_norm(
// CHECK-NEXT: %[[M:.*]] = lamella.taps sum %arg1 axis 1 size 4 indices [0, 0, 1, 1] :
// CHECK: %[[S:.*]] = lamella.map "mul"{{.*}} -> tensor<2x4xf32>
// CHECK-NEXT: %[[MEAN:.*]] = lamella.reshape %[[M]] to [2, 4, 1, 1]
// CHECK-NEXT: %[[SCALE:.*]] = lamella.reshape %[[S]] to [2, 4, 1, 1]
// CHECK-NEXT: %[[BIAS:.*]] = lamella.reshape %arg3 to [4, 1, 1]
// CHECK-NEXT: %[[D:.*]] = lamella.map "sub"(%arg0, %[[MEAN]])
// CHECK-NEXT: lamella.map "fma"(%[[D]], %[[SCALE]], %[[BIAS]])
func.func @group_norm(%x: !x, %m: !g, %v: !g, %c: !c) -> !x {
  %y = lamella.group_norm %x mean %m variance %v weight %c bias %c groups 2 eps 1.0e-5 : (!x, !g, !g, !c, !c) -> !x
  return %y : !x
}

// CHECK-LABEL: func @convnext_block(
// CHECK-NOT: transpose
// CHECK: lamella.layer_norm %arg0 axes [1]
// CHECK-NOT: transpose
// CHECK: return
func.func @convnext_block(%x: !x, %w: tensor<4x4xf32>, %c: !c) -> !x {
  %0 = lamella.transpose %x perm [0, 2, 3, 1] : (!x) -> !last
  %1 = lamella.layer_norm %0 weight %c bias %c axes [3] eps 1.0e-6 : (!last, !c, !c) -> !last
  %2 = lamella.linear %1 weight %w bias %c : (!last, tensor<4x4xf32>, !c) -> !last
  %3 = lamella.map "gelu"(%2) : (!last) -> !last
  %4 = lamella.linear %3 weight %w bias %c : (!last, tensor<4x4xf32>, !c) -> !last
  %5 = lamella.map "mul"(%c, %4) : (!c, !last) -> !last
  %6 = lamella.transpose %5 perm [0, 3, 1, 2] : (!last) -> !x
  return %6 : !x
}

// CHECK-LABEL: func @batched_matmul(
// CHECK: lamella.conv {{.*}} groups 2 : (tensor<1x8x5xf32>, tensor<6x4x1xf32>) -> tensor<1x6x5xf32>
func.func @batched_matmul(%a: tensor<2x3x4xf32>, %b: tensor<2x4x5xf32>) -> tensor<2x3x5xf32> {
  %y = lamella.matmul %a, %b : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
  return %y : tensor<2x3x5xf32>
}

// CHECK-LABEL: func @matmul_by_a_constant(
// CHECK: %[[W:.*]] = lamella.transpose
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]] {{.*}} (tensor<3x4xf32>, tensor<5x4xf32>) -> tensor<3x5xf32>
func.func @matmul_by_a_constant(%a: tensor<3x4xf32>) -> tensor<3x5xf32> {
  %b = lamella.constant dense<1.0> : tensor<4x5xf32>
  %y = lamella.matmul %a, %b : (tensor<3x4xf32>, tensor<4x5xf32>) -> tensor<3x5xf32>
  return %y : tensor<3x5xf32>
}

// CHECK-LABEL: func @large_image_mean(
// CHECK-NEXT: %[[ROWS:.*]] = lamella.reduce mean %arg0 axes [3]
// CHECK-NEXT: lamella.reduce mean %[[ROWS]] axes [2]
func.func @large_image_mean(%x: tensor<1x3x256x256xf32>) -> tensor<1x3x1x1xf32> {
  %y = lamella.reduce mean %x axes [2, 3] : (tensor<1x3x256x256xf32>) -> tensor<1x3x1x1xf32>
  return %y : tensor<1x3x1x1xf32>
}

// CHECK-LABEL: func @long_prime_max(
// CHECK-NEXT: lamella.pad constant %arg0 by [0] [63] value 0xFFF0000000000000
// CHECK-NEXT: lamella.reshape %{{.*}} to [64, 1025]
// CHECK-NEXT: lamella.reduce max %{{.*}} axes [1]
// CHECK-NEXT: lamella.reduce max %{{.*}} axes [0]
func.func @long_prime_max(%x: tensor<65537xf32>) -> tensor<1xf32> {
  %y = lamella.reduce max %x axes [0] : (tensor<65537xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

// CHECK-LABEL: func @quantize(
// CHECK: "div"{{.*}} (tensor<2x4x3x5xf32>, tensor<4x1x1xf32>)
// CHECK: "round"
// CHECK-NEXT: "add"
// CHECK-NEXT: lamella.cast {{.*}} -> tensor<2x4x3x5xsi8>
func.func @quantize(%x: !x, %s: !c, %z: tensor<si8>) -> tensor<2x4x3x5xsi8> {
  %y = lamella.quantize %x scale %s zero_point %z axis 1 : (!x, !c, tensor<si8>) -> tensor<2x4x3x5xsi8>
  return %y : tensor<2x4x3x5xsi8>
}

// CHECK-LABEL: func @conv_of_no_channels(
// CHECK-NEXT: %[[B:.*]] = lamella.reshape %arg2 to [4, 1]
// CHECK-NEXT: lamella.broadcast %[[B]] to [1, 4, 5]
func.func @conv_of_no_channels(%x: tensor<1x0x5xf32>, %w: tensor<4x0x1xf32>, %b: !c) -> tensor<1x4x5xf32> {
  %y = lamella.conv %x weight %w bias %b stride [1] dilation [1] padding [0] [0]
      : (tensor<1x0x5xf32>, tensor<4x0x1xf32>, !c) -> tensor<1x4x5xf32>
  return %y : tensor<1x4x5xf32>
}

// CHECK-LABEL: func @layout_of_a_result(
// CHECK-NEXT: lamella.taps
// CHECK-NEXT: lamella.reorder {{.*}} -> tensor<2x1x3x5xf32, #lamella.layout<nhwc>>
func.func @layout_of_a_result(%x: !x) -> tensor<2x1x3x5xf32, #lamella.layout<nhwc>> {
  %y = lamella.gather %x axis 1 indices [2] : (!x) -> tensor<2x1x3x5xf32, #lamella.layout<nhwc>>
  return %y : tensor<2x1x3x5xf32, #lamella.layout<nhwc>>
}
