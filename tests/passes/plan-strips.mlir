// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=haswell %s | FileCheck %s
// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=skylake-avx512 %s | FileCheck %s

!x = tensor<1x16x256x256xf32, #lamella.layout<nChw16c>>
!wide = tensor<1x96x256x256xf32>
!y = tensor<1x96x256x256xf32, #lamella.layout<nChw16c>>
!pointwise = tensor<96x16x1x1xf32>
!depthwise = tensor<96x1x3x3xf32>

// The tensor between the convs is far larger than any cache.
// CHECK-LABEL: func @pointwise_then_depthwise(
// CHECK: lamella.conv
// CHECK-NOT: lamella.kernel
// CHECK: lamella.conv {{.*}} groups 96
func.func @pointwise_then_depthwise(%x: !x, %p: !pointwise, %d: !depthwise) -> !y {
  %0 = lamella.conv %x weight %p stride [1, 1] dilation [1, 1] padding [0, 0] [0, 0] : (!x, !pointwise) -> !wide
  %1 = lamella.conv %0 weight %d stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] groups 96
      : (!wide, !depthwise) -> !y
  return %1 : !y
}

// CHECK-LABEL: func @a_result_between_them(
// CHECK: lamella.conv
// CHECK: lamella.kernel
// CHECK: lamella.conv {{.*}} groups 96
func.func @a_result_between_them(%x: !x, %p: !pointwise, %d: !depthwise) -> (!wide, !y) {
  %0 = lamella.conv %x weight %p stride [1, 1] dilation [1, 1] padding [0, 0] [0, 0] : (!x, !pointwise) -> !wide
  %1 = lamella.conv %0 weight %d stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] groups 96
      : (!wide, !depthwise) -> !y
  return %0, %1 : !wide, !y
}
