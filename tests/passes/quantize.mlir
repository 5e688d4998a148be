// RUN: lamella-opt --lamella-quantize %s | FileCheck %s

!x = tensor<1x2x4xui8>
!w = tensor<2x2x1xsi8>
!real_x = tensor<1x2x4xf32>
!real_w = tensor<2x2x1xf32>
!one = tensor<f32>
!two = tensor<2xf32>
!zero = tensor<ui8>

// CHECK-LABEL: func @layer(
// CHECK: %[[W:.*]] = lamella.constant dense<{{.*}}> : tensor<2x2x1xsi8>
// CHECK: %[[SUMS:.*]] = lamella.conv %arg0 weight %[[W]] {{.*}} {lamella.integer = array<i64: 7, -3, 50>}
// CHECK: %[[STEPS:.*]] = lamella.map "mul"(%[[SUMS]],
// CHECK-NOT: "relu"
// CHECK: lamella.quantize %[[STEPS]]
func.func @layer(%x: !x) -> !x {
  %w = lamella.constant dense<[[[1], [-3]], [[50], [0]]]> : !w
  %s = lamella.constant dense<0.3> : !one
  %each = lamella.constant dense<[0.1, 0.2]> : !two
  %z = lamella.constant dense<7> : !zero
  %0 = lamella.dequantize %x scale %s zero_point %z axis 1 : (!x, !one, !zero) -> !real_x
  %1 = lamella.dequantize %w scale %each axis 0 : (!w, !two) -> !real_w
  %2 = lamella.conv %0 weight %1 stride [1] dilation [1] padding [0] [0] : (!real_x, !real_w) -> !real_x
  %3 = lamella.map "relu"(%2) : (!real_x) -> !real_x
  %4 = lamella.quantize %3 scale %s axis 1 : (!real_x, !one) -> !x
  return %4 : !x
}

// CHECK-LABEL: func @zero_point_at_run_time(
// CHECK: %[[X:.*]] = lamella.map "sub"(%arg0, %arg2)
// CHECK: lamella.conv %[[X]] weight %arg1 {{.*}} {lamella.integer = array<i64: 0, -128, 127>}
func.func @zero_point_at_run_time(%x: !x, %w: !w, %z: !zero, %s: !one) -> !real_x {
  %0 = lamella.dequantize %x scale %s zero_point %z axis 1 : (!x, !one, !zero) -> !real_x
  %1 = lamella.dequantize %w scale %s axis 0 : (!w, !one) -> !real_w
  %2 = lamella.conv %0 weight %1 stride [1] dilation [1] padding [0] [0] : (!real_x, !real_w) -> !real_x
  return %2 : !real_x
}

// CHECK-LABEL: func @two_scales_in_one_sum(
// CHECK-NOT: lamella.integer
// CHECK: return
func.func @two_scales_in_one_sum(%x: !x, %w: !w, %each: !two) -> !real_x {
  %0 = lamella.dequantize %x scale %each axis 1 : (!x, !two) -> !real_x
  %1 = lamella.dequantize %w scale %each axis 0 : (!w, !two) -> !real_w
  %2 = lamella.conv %0 weight %1 stride [1] dilation [1] padding [0] [0] : (!real_x, !real_w) -> !real_x
  return %2 : !real_x
}

// CHECK-LABEL: func @pool_on_bytes(
// CHECK-NEXT: %[[Y:.*]] = lamella.pool max %arg0 {{.*}} -> tensor<1x2x2xui8>
// CHECK-NEXT: return %[[Y]]
func.func @pool_on_bytes(%x: !x) -> tensor<1x2x2xui8> {
  %s = lamella.constant dense<0.3> : !one
  %0 = lamella.dequantize %x scale %s axis 1 : (!x, !one) -> !real_x
  %1 = lamella.pool max %0 kernel [2] stride [2] dilation [1] padding [0] [0] : (!real_x) -> tensor<1x2x2xf32>
  %2 = lamella.quantize %1 scale %s axis 1 : (tensor<1x2x2xf32>, !one) -> tensor<1x2x2xui8>
  return %2 : tensor<1x2x2xui8>
}

// CHECK-LABEL: func @an_input_is_divided(
// CHECK-NOT: "mul"
// CHECK: lamella.quantize %arg0
func.func @an_input_is_divided(%x: !real_x) -> !x {
  %s = lamella.constant dense<3.0> : !one
  %0 = lamella.quantize %x scale %s axis 1 : (!real_x, !one) -> !x
  return %0 : !x
}
