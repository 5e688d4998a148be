// RUN: lamella-opt --lamella-simplify %s | FileCheck %s

!x = tensor<1x4x4xf32>
!w = tensor<4x4x1xf32>
!c = tensor<4xf32>

// CHECK-LABEL: func @batch_norm(
// CHECK: %[[STATS:.*]] = lamella.constant dense<[1.0
// CHECK: %[[R:.*]] = lamella.map "rsqrt"
// CHECK: %[[M:.*]] = lamella.map "neg"(%[[STATS]])
// CHECK: %[[B:.*]] = lamella.map "mul"(%[[M]], %[[R]])
// CHECK: %[[S:.*]] = lamella.reshape %[[R]] to [4, 1, 1]
// CHECK: %[[W:.*]] = lamella.map "mul"(%{{.*}}, %[[S]])
// CHECK: %[[Y:.*]] = lamella.conv %arg0 weight %[[W]] bias %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @batch_norm(%x: !x) -> !x {
  %w = lamella.constant dense<2.0> : !w
  %c = lamella.constant dense<[1.0, 2.0, 3.0, 4.0]> : !c
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.batch_norm %0 mean %c variance %c eps 1.0e-5 : (!x, !c, !c) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @scale_after_grouped_deconv(
// CHECK: %[[W:.*]] = lamella.map "mul"{{.*}} (tensor<2x2x2x1xf32>, tensor<2x1x2x1xf32>)
// CHECK: %[[FLAT:.*]] = lamella.reshape %[[W]] to [4, 2, 1]
// CHECK: %[[Y:.*]] = lamella.deconv %arg0 weight %[[FLAT]] stride
// CHECK-NEXT: return %[[Y]]
func.func @scale_after_grouped_deconv(%x: !x) -> !x {
  %w = lamella.constant dense<2.0> : tensor<4x2x1xf32>
  %c = lamella.constant dense<[[1.0], [2.0], [3.0], [4.0]]> : tensor<4x1xf32>
  %0 = lamella.deconv %x weight %w stride [1] dilation [1] padding [0] [0] groups 2 output_padding [0]
      : (!x, tensor<4x2x1xf32>) -> !x
  %1 = lamella.map "mul"(%c, %0) : (tensor<4x1xf32>, !x) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @number_becomes_bias(
// CHECK: %[[B:.*]] = lamella.constant dense<3.000000e+00> : tensor<4xf32>
// CHECK: %[[Y:.*]] = lamella.conv %arg0 weight %{{.*}} bias %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @number_becomes_bias(%x: !x) -> !x {
  %w = lamella.constant dense<2.0> : !w
  %n = lamella.constant dense<3.0> : tensor<f32>
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "add"(%0, %n) : (!x, tensor<f32>) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @vector_lies_along_the_last_axis(
// CHECK: %[[Y:.*]] = lamella.conv
// CHECK-NEXT: lamella.map "mul"(%[[Y]],
func.func @vector_lies_along_the_last_axis(%x: !x) -> !x {
  %w = lamella.constant dense<2.0> : !w
  %c = lamella.constant dense<[1.0, 2.0, 3.0, 4.0]> : !c
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "mul"(%0, %c) : (!x, !c) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @second_user(
// CHECK: %[[Y:.*]] = lamella.conv
// CHECK-NEXT: lamella.batch_norm %[[Y]]
func.func @second_user(%x: !x) -> (!x, !x) {
  %w = lamella.constant dense<2.0> : !w
  %c = lamella.constant dense<2.0> : !c
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.batch_norm %0 mean %c variance %c eps 1.0e-5 : (!x, !c, !c) -> !x
  return %0, %1 : !x, !x
}

// CHECK-LABEL: func @weight_is_an_input(
// CHECK: lamella.batch_norm
func.func @weight_is_an_input(%x: !x, %w: !w) -> !x {
  %c = lamella.constant dense<2.0> : !c
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.batch_norm %0 mean %c variance %c eps 1.0e-5 : (!x, !c, !c) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @quantized_weight(
// CHECK: %[[W:.*]] = lamella.dequantize
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]]
func.func @quantized_weight(%x: !x) -> !x {
  %q = lamella.constant dense<2> : tensor<4x4x1xsi8>
  %n = lamella.constant dense<3.0> : tensor<f32>
  %w = lamella.dequantize %q scale %n axis 0 : (tensor<4x4x1xsi8>, tensor<f32>) -> !w
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "mul"(%0, %n) : (!x, tensor<f32>) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @only_zeros_are_padding(
// CHECK-NEXT: %[[ONES:.*]] = lamella.pad constant %arg0
// CHECK-NEXT: lamella.conv %[[ONES]] {{.*}} padding [2] [2]
func.func @only_zeros_are_padding(%x: !x, %w: !w) -> tensor<1x4x9xf32> {
  %0 = lamella.pad constant %x by [0, 0, 1] [0, 0, 0] value 1.0 : (!x) -> tensor<1x4x5xf32>
  %1 = lamella.pad constant %0 by [0, 0, 1] [0, 0, 2] : (tensor<1x4x5xf32>) -> tensor<1x4x8xf32>
  %2 = lamella.conv %1 weight %w stride [1] dilation [1] padding [1] [0] : (tensor<1x4x8xf32>, !w) -> tensor<1x4x9xf32>
  return %2 : tensor<1x4x9xf32>
}
