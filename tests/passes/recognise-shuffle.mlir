// RUN: lamella-opt --lamella-recognise %s | FileCheck %s

!x = tensor<2x6x4xf32>

// CHECK-LABEL: func @channel_shuffle(
// CHECK-NEXT: %[[Y:.*]] = lamella.gather %arg0 axis 1 indices [0, 3, 1, 4, 2, 5]
// CHECK-NEXT: return %[[Y]]
func.func @channel_shuffle(%x: !x) -> !x {
  %split = lamella.reshape %x to [2, 2, 3, 4] : (!x) -> tensor<2x2x3x4xf32>
  %swapped = lamella.transpose %split perm [0, 2, 1, 3] : (tensor<2x2x3x4xf32>) -> tensor<2x3x2x4xf32>
  %y = lamella.reshape %swapped to [2, 6, 4] : (tensor<2x3x2x4xf32>) -> !x
  return %y : !x
}

// CHECK-LABEL: func @swap_that_reaches_into_space(
// CHECK-NOT: lamella.gather
// CHECK: return
func.func @swap_that_reaches_into_space(%x: !x) -> !x {
  %split = lamella.reshape %x to [2, 2, 6, 2] : (!x) -> tensor<2x2x6x2xf32>
  %swapped = lamella.transpose %split perm [0, 2, 1, 3] : (tensor<2x2x6x2xf32>) -> tensor<2x6x2x2xf32>
  %y = lamella.reshape %swapped to [2, 6, 4] : (tensor<2x6x2x2xf32>) -> !x
  return %y : !x
}

// Attention with one head moves its head axis so. Nothing is shuffled.
// CHECK-LABEL: func @one_group(
// CHECK-NOT: lamella.gather
// CHECK: return
func.func @one_group(%x: !x) -> !x {
  %split = lamella.reshape %x to [2, 6, 1, 4] : (!x) -> tensor<2x6x1x4xf32>
  %swapped = lamella.transpose %split perm [0, 2, 1, 3] : (tensor<2x6x1x4xf32>) -> tensor<2x1x6x4xf32>
  %y = lamella.reshape %swapped to [2, 6, 4] : (tensor<2x1x6x4xf32>) -> !x
  return %y : !x
}
