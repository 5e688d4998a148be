// RUN: lamella-opt --lamella-expand %s | FileCheck %s

!x = tensor<1x1x3xf32>

// At the edges a spare slot shares the one tap's weight.
// CHECK-LABEL: func @linear(
// CHECK-NEXT: indices [0, 0, 0, 1, 0, 1, 1, 1]
// CHECK-SAME: weights [5.000000e-01, 5.000000e-01, 7.500000e-01, 2.500000e-01, 2.500000e-01, 7.500000e-01, 5.0
func.func @linear(%x: tensor<2xf32>) -> tensor<4xf32> {
  %y = lamella.resample linear %x axes [0] size [4] half_pixel : (tensor<2xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func @nearest_on_exact_ties(
// CHECK-NEXT: indices [1, 5, 8, 11, 15, 18] :
func.func @nearest_on_exact_ties(%x: tensor<20xf32>) -> tensor<6xf32> {
  %y = lamella.resample nearest %x axes [0] size [6] half_pixel : (tensor<20xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// CHECK-LABEL: func @step_and_offset(
// CHECK-NEXT: indices [0, 1, 2, 2] :
func.func @step_and_offset(%x: tensor<3xf32>) -> tensor<4xf32> {
  %y = lamella.resample nearest %x axes [0] size [4] half_pixel rounding half_down
      {step = array<f64: 1.0>, offset = array<f64: 0.5>} : (tensor<3xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func @order_of_axes(
// CHECK-NEXT: axis 1 size 1
// CHECK-NEXT: axis 3 size 1
// CHECK-NEXT: axis 2 size 4
// CHECK-NEXT: axis 0 size 4
// CHECK-NEXT: return
func.func @order_of_axes(%x: tensor<2x2x2x2x2xf32>) -> tensor<4x1x4x1x2xf32> {
  %y = lamella.resample linear %x axes [0, 1, 2, 3, 4] size [4, 1, 4, 1, 2] half_pixel
      : (tensor<2x2x2x2x2xf32>) -> tensor<4x1x4x1x2xf32>
  return %y : tensor<4x1x4x1x2xf32>
}

// CHECK-LABEL: func @integer_result(
// CHECK-NEXT: lamella.taps {{.*}} -> tensor<2x3xf32>
// CHECK-NEXT: lamella.taps {{.*}} -> tensor<3x3xf32>
// CHECK-NEXT: lamella.cast {{.*}} -> tensor<3x3xui8>
func.func @integer_result(%x: tensor<2x2xui8>) -> tensor<3x3xui8> {
  %y = lamella.resample linear %x axes [0, 1] size [3, 3] half_pixel : (tensor<2x2xui8>) -> tensor<3x3xui8>
  return %y : tensor<3x3xui8>
}

// CHECK-LABEL: func @max_pool(
// CHECK-NEXT: lamella.taps max %arg0 axis 2 size 2 indices [0, 0, 1, 2] :
func.func @max_pool(%x: !x) -> tensor<1x1x2xf32> {
  %y = lamella.pool max %x kernel [2] stride [2] dilation [1] padding [1] [0] : (!x) -> tensor<1x1x2xf32>
  return %y : tensor<1x1x2xf32>
}

// CHECK-LABEL: func @global_pool(
// CHECK-NEXT: lamella.reduce mean %arg0 axes [2]
func.func @global_pool(%x: !x) -> tensor<1x1x1xf32> {
  %y = lamella.pool mean %x kernel [3] stride [1] dilation [1] padding [0] [0] : (!x) -> tensor<1x1x1xf32>
  return %y : tensor<1x1x1xf32>
}

// CHECK-LABEL: func @pads(
// CHECK-NEXT: indices [2, 1, 0, 1, 2, 1] :
// CHECK-NEXT: indices [0, 0, 0, 1, 2, 2] :
// CHECK-NEXT: indices [1, 2, 0, 1, 2, 0] :
func.func @pads(%x: tensor<3xf32>) -> (tensor<6xf32>, tensor<6xf32>, tensor<6xf32>) {
  %0 = lamella.pad reflect %x by [2] [1] : (tensor<3xf32>) -> tensor<6xf32>
  %1 = lamella.pad replicate %x by [2] [1] : (tensor<3xf32>) -> tensor<6xf32>
  %2 = lamella.pad circular %x by [2] [1] : (tensor<3xf32>) -> tensor<6xf32>
  return %0, %1, %2 : tensor<6xf32>, tensor<6xf32>, tensor<6xf32>
}

// CHECK-LABEL: func @crop(
// CHECK-NEXT: %[[S:.*]] = lamella.slice %arg0 axis 2 start 1 size 2 step 1
// CHECK-NEXT: lamella.pad constant %[[S]] by [0, 0, 0] [0, 0, 1]
func.func @crop(%x: !x) -> !x {
  %y = lamella.pad constant %x by [0, 0, -1] [0, 0, 1] : (!x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @reversal(
// CHECK-NEXT: indices [2, 1, 0] :
func.func @reversal(%x: !x) -> !x {
  %y = lamella.slice %x axis 2 start 2 size 3 step -1 : (!x) -> !x
  return %y : !x
}

// A list of these taps would take gigabytes.
// CHECK-LABEL: func @stretched(
// CHECK-NEXT: indices [] formula <size = 268435455,
func.func @stretched(%x: !x) -> tensor<1x1x268435455xf32> {
  %y = lamella.resample nearest %x axes [2] size [268435455] half_pixel : (!x) -> tensor<1x1x268435455xf32>
  return %y : tensor<1x1x268435455xf32>
}
