// RUN: lamella-opt --lamella-differentiate --lamella-simplify --split-input-file --verify-diagnostics %s | FileCheck %s

!x = tensor<2x8x9xf32>
!w = tensor<4x8x2xf32>
!y = tensor<2x4x4xf32>

// The last input position is in no window, so the deconv's result is extended.
// CHECK-LABEL: func @conv(
// CHECK-NEXT: lamella.deconv %arg2 weight %arg1 stride [2] dilation [1] padding [0] [0] output_padding [1]
// CHECK-NEXT: lamella.weight_gradient %arg0, %arg2 kernel [2] stride [2] dilation [1] before [0]
// CHECK-NEXT: return
func.func @conv(%x: !x, %w: !w, %dy: !y) -> (!x, !w) {
  %y = lamella.conv %x weight %w stride [2] dilation [1] padding [0] [0] : (!x, !w) -> !y
  %dx, %dw = lamella.gradient of(%y) given(%dy) for(%x, %w) : (!y, !y, !x, !w) -> (!x, !w)
  return %dx, %dw : !x, !w
}

// CHECK-LABEL: func @builds_only_what_is_read(
// CHECK-NEXT: lamella.weight_gradient
// CHECK-NEXT: return
func.func @builds_only_what_is_read(%x: !x, %w: !w, %dy: !y) -> !w {
  %y = lamella.conv %x weight %w stride [2] dilation [1] padding [0] [0] : (!x, !w) -> !y
  %dx, %dw = lamella.gradient of(%y) given(%dy) for(%x, %w) : (!y, !y, !x, !w) -> (!x, !w)
  return %dw : !w
}

// CHECK-LABEL: func @resample_gathers_through_the_transposed_table(
// CHECK-NEXT: lamella.taps sum %arg1 axis 0 size 2 indices [0, 1, 2, 3] :
// CHECK-NEXT: return
func.func @resample_gathers_through_the_transposed_table(%x: tensor<2xf32>, %dy: tensor<4xf32>) -> tensor<2xf32> {
  %y = lamella.resample nearest %x axes [0] size [4] half_pixel : (tensor<2xf32>) -> tensor<4xf32>
  %dx = lamella.gradient of(%y) given(%dy) for(%x) : (tensor<4xf32>, tensor<4xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %dx : tensor<2xf32>
}

// -----

!x = tensor<2x8x64xf32>
!s = tensor<2x4xf32>
!c = tensor<8xf32>

// Two sums over the image serve the input, the weight and the bias, and the moments are not taken again.
// CHECK-LABEL: func @group_norm(
// CHECK-NOT: lamella.moments
// CHECK-COUNT-2: lamella.reduce sum {{.*}} (tensor<2x8x64xf32>)
// CHECK-NOT: lamella.reduce sum {{.*}} (tensor<2x8x64xf32>)
func.func @group_norm(%x: !x, %mean: !s, %variance: !s, %w: !c, %b: !c, %dy: !x) -> (!x, !c, !c) {
  %y = lamella.group_norm %x mean %mean variance %variance weight %w bias %b groups 4 eps 1.0e-5 {saved_statistics}
      : (!x, !s, !s, !c, !c) -> !x
  %dx, %dw, %db = lamella.gradient of(%y) given(%dy) for(%x, %w, %b) : (!x, !x, !x, !c, !c) -> (!x, !c, !c)
  return %dx, %dw, %db : !x, !c, !c
}

// -----

func.func @wrong_result(%x: tensor<2xf32>) {
  // expected-error @below {{expected a row-major result with the shape and dtype of}}
  %dx = lamella.gradient of(%x) given(%x) for(%x) : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @batches_differ(%x: tensor<2x8x6xf32>, %dy: tensor<3x4x6xf32>) {
  // expected-error @below {{to have the rank and the batch of}}
  %dw = lamella.weight_gradient %x, %dy kernel [3] stride [1] dilation [1] before [1]
      : (tensor<2x8x6xf32>, tensor<3x4x6xf32>) -> tensor<4x8x3xf32>
  return
}

// -----

func.func @uneven_groups(%x: tensor<2x8x6xf32>, %dy: tensor<2x3x6xf32>) {
  // expected-error @below {{2 groups do not divide both the 8 input channels and the 3 output channels}}
  %dw = lamella.weight_gradient %x, %dy kernel [3] stride [1] dilation [1] before [1] groups 2
      : (tensor<2x8x6xf32>, tensor<2x3x6xf32>) -> tensor<3x4x3xf32>
  return
}
