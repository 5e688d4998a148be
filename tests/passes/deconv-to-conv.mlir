// RUN: lamella-opt --lamella-deconv-to-conv %s | FileCheck %s

!x = tensor<1x2x5xf32>

// CHECK-LABEL: func @kernel_4_stride_2(
// CHECK-NEXT: %[[T:.*]] = lamella.transpose %arg1 perm [1, 0, 2]
// CHECK-NEXT: %[[W:.*]] = lamella.taps sum %[[T]] axis 2 size 4 indices [3, 1, 2, 0] :
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]] {{.*}}size = 10, offsets = [-1, 0], taps = [2, 2]>
func.func @kernel_4_stride_2(%x: !x, %w: tensor<2x3x4xf32>) -> tensor<1x3x10xf32> {
  %y = lamella.deconv %x weight %w stride [2] dilation [1] padding [1] [1] output_padding [0]
      : (!x, tensor<2x3x4xf32>) -> tensor<1x3x10xf32>
  return %y : tensor<1x3x10xf32>
}

// Every tap lands on an even output, so the odd phase has none.
// CHECK-LABEL: func @dilation_shares_a_factor_with_the_stride(
// CHECK: indices [1, 0, 0, 0] weights [1.000000e+00, 1.000000e+00, 0.000000e+00, 0.000000e+00]
// CHECK-NEXT: dilation [2] {{.*}}size = 13, offsets = [-2, 0], taps = [2, 0]>
func.func @dilation_shares_a_factor_with_the_stride(%x: !x, %w: tensor<2x3x2xf32>) -> tensor<1x3x13xf32> {
  %y = lamella.deconv %x weight %w stride [2] dilation [4] padding [0] [0] output_padding [0]
      : (!x, tensor<2x3x2xf32>) -> tensor<1x3x13xf32>
  return %y : tensor<1x3x13xf32>
}

// CHECK-LABEL: func @stride_1_is_an_ordinary_conv(
// CHECK-NEXT: %[[W:.*]] = lamella.taps sum %arg1 axis 2 size 3 indices [2, 1, 0] :
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]] stride [1] dilation [1] padding [2] [1] groups 2 :
func.func @stride_1_is_an_ordinary_conv(%x: !x, %w: tensor<2x1x3xf32>) -> tensor<1x2x6xf32> {
  %y = lamella.deconv %x weight %w stride [1] dilation [1] padding [0] [1] groups 2 output_padding [0]
      : (!x, tensor<2x1x3xf32>) -> tensor<1x2x6xf32>
  return %y : tensor<1x2x6xf32>
}

// CHECK-LABEL: func @single_position(
// CHECK-NEXT: %[[W:.*]] = lamella.transpose
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]] {{.*}}size = 4, offsets = [0, 0, 0, 0], taps = [1, 1, 1, 1]>
func.func @single_position(%x: tensor<1x2x1xf32>, %w: tensor<2x3x4xf32>) -> tensor<1x3x4xf32> {
  %y = lamella.deconv %x weight %w stride [1] dilation [1] padding [0] [0] output_padding [0]
      : (tensor<1x2x1xf32>, tensor<2x3x4xf32>) -> tensor<1x3x4xf32>
  return %y : tensor<1x3x4xf32>
}

!up = tensor<1x2x10xf32>

// CHECK-LABEL: func @upsample(
// CHECK: %[[W:.*]] = lamella.taps sum {{.*}} size 4 indices [0, 0, 1, 2, 0, 1, 2, 2] weights [1.000000e+00, 0.0
// CHECK-NEXT: lamella.conv %arg0 weight %[[W]] {{.*}}size = 10, offsets = [-1, 0], taps = [2, 2]>
func.func @upsample(%x: !x) -> !up {
  %w = lamella.constant dense<1.0> : tensor<2x2x3xf32>
  %0 = lamella.resample nearest %x axes [2] size [10] half_pixel : (!x) -> !up
  %y = lamella.conv %0 weight %w stride [1] dilation [1] padding [1] [1] : (!up, tensor<2x2x3xf32>) -> !up
  return %y : !up
}

// CHECK-LABEL: func @upsample_that_is_shifted(
// CHECK: lamella.resample
func.func @upsample_that_is_shifted(%x: !x) -> !up {
  %w = lamella.constant dense<1.0> : tensor<2x2x3xf32>
  %0 = lamella.resample nearest %x axes [2] size [10] asymmetric rounding ceil : (!x) -> !up
  %y = lamella.conv %0 weight %w stride [1] dilation [1] padding [1] [1] : (!up, tensor<2x2x3xf32>) -> !up
  return %y : !up
}

// CHECK-LABEL: func @pixel_shuffle(
// CHECK: %[[W:.*]] = lamella.reshape %{{.*}} to [2, 2, 6]
// CHECK-NEXT: %[[B:.*]] = lamella.reshape %arg2 to [2, 2]
// CHECK-NEXT: %[[C:.*]] = lamella.conv %arg0 weight %[[W]] bias %[[B]] {{.*}}offsets = [-1, -1], taps = [3, 3]>
// CHECK-NEXT: %[[Y:.*]] = lamella.map "relu"(%[[C]])
// CHECK-NEXT: return %[[Y]]
func.func @pixel_shuffle(%x: !x, %w: tensor<4x2x3xf32>, %b: tensor<4xf32>) -> !up {
  %0 = lamella.conv %x weight %w bias %b stride [1] dilation [1] padding [1] [1]
      : (!x, tensor<4x2x3xf32>, tensor<4xf32>) -> tensor<1x4x5xf32>
  %1 = lamella.map "relu"(%0) : (tensor<1x4x5xf32>) -> tensor<1x4x5xf32>
  %y = lamella.pixel_shuffle %1 factor 2 : (tensor<1x4x5xf32>) -> !up
  return %y : !up
}
