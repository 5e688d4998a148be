// Every op prints what it parsed, in its own form and through the generic one.
// RUN: lamella-opt %s | lamella-opt | FileCheck %s
// RUN: lamella-opt %s --mlir-print-op-generic | lamella-opt | FileCheck %s

!image = tensor<1x8x6x6xf32>
!vector = tensor<8xf32>

// CHECK-LABEL: @convs
func.func @convs(%x: !image, %w: tensor<8x4x4x4xf32>, %b: !vector, %row: tensor<1x8x6xf32>, %taps: tensor<8x8x4xf32>,
                 %perPhase: tensor<8x2xf32>, %flat: tensor<3x8xf32>, %matrix: tensor<5x8xf32>) {
  // CHECK: lamella.conv %arg0 weight %arg1 bias %arg2 stride [2, 1] dilation [1, 2] padding [1, 0] [1, 2] groups 2 algorithm direct :
  %0 = lamella.conv %x weight %w bias %b stride [2, 1] dilation [1, 2] padding [1, 0] [1, 2] groups 2 algorithm direct
      : (!image, tensor<8x4x4x4xf32>, !vector) -> tensor<1x8x3x2xf32>
  // CHECK: lamella.deconv %arg0 weight %arg1 stride [2, 2] dilation [1, 1] padding [1, 1] [1, 1] output_padding [0, 1] :
  %1 = lamella.deconv %x weight %w stride [2, 2] dilation [1, 1] padding [1, 1] [1, 1] output_padding [0, 1]
      : (!image, tensor<8x4x4x4xf32>) -> tensor<1x4x12x13xf32>
  // CHECK: padding [0] [0] phases [#lamella.phases<size = 12, offsets = [-1, 0], taps = [2, 1]>] :
  %2 = lamella.conv %row weight %taps bias %perPhase stride [1] dilation [1] padding [0] [0]
      phases [#lamella.phases<size = 12, offsets = [-1, 0], taps = [2, 1]>]
      : (tensor<1x8x6xf32>, tensor<8x8x4xf32>, tensor<8x2xf32>) -> tensor<1x8x12xf32>
  // CHECK: lamella.conv %arg6 weight %arg7 stride [] dilation [] padding [] [] :
  %3 = lamella.conv %flat weight %matrix stride [] dilation [] padding [] []
      : (tensor<3x8xf32>, tensor<5x8xf32>) -> tensor<3x5xf32>
  // A transformed weight keeps its kernel's extents in an attribute.
  // CHECK: {lamella.kernel = array<i64: 3>} : {{.*}} -> tensor<1x8x4xf32>
  %4 = lamella.conv %row weight %taps stride [1] dilation [1] padding [0] [0] {lamella.kernel = array<i64: 3>}
      : (tensor<1x8x6xf32>, tensor<8x8x4xf32>) -> tensor<1x8x4xf32>
  // CHECK: lamella.linear %arg6 weight %arg7 :
  %5 = lamella.linear %flat weight %matrix : (tensor<3x8xf32>, tensor<5x8xf32>) -> tensor<3x5xf32>
  // CHECK: lamella.matmul %arg6, %arg2 :
  %6 = lamella.matmul %flat, %b : (tensor<3x8xf32>, !vector) -> tensor<3xf32>
  return
}

// CHECK-LABEL: @norms
func.func @norms(%x: !image, %v: !vector, %last: tensor<6xf32>) {
  // CHECK: %[[MEAN:.*]], %[[VARIANCE:.*]] = lamella.moments %arg0 groups 4 :
  %mean, %variance = lamella.moments %x groups 4 : (!image) -> (tensor<1x4xf32>, tensor<1x4xf32>)
  // CHECK: lamella.group_norm %arg0 mean %[[MEAN]] variance %[[VARIANCE]] bias %arg1 groups 4 eps 1.000000e-05 :
  %0 = lamella.group_norm %x mean %mean variance %variance bias %v groups 4 eps 1.0e-5
      : (!image, tensor<1x4xf32>, tensor<1x4xf32>, !vector) -> !image
  // CHECK: lamella.batch_norm %arg0 mean %arg1 variance %arg1 weight %arg1 eps 1.000000e-03 :
  %1 = lamella.batch_norm %x mean %v variance %v weight %v eps 1.0e-3 : (!image, !vector, !vector, !vector) -> !image
  // CHECK: lamella.layer_norm %arg0 weight %arg2 axes [2, 3] eps 0.000000e+00 :
  %2 = lamella.layer_norm %x weight %last axes [2, 3] eps 0.0 : (!image, tensor<6xf32>) -> !image
  // CHECK: lamella.softmax %arg0 axes [1] :
  %3 = lamella.softmax %x axes [1] : (!image) -> !image
  return
}

// CHECK-LABEL: @stencils
func.func @stencils(%x: !image) {
  // CHECK: lamella.resample nearest %arg0 axes [3] size [4] asymmetric rounding ceil :
  %0 = lamella.resample nearest %x axes [3] size [4] asymmetric rounding ceil : (!image) -> tensor<1x8x6x4xf32>
  // CHECK: half_pixel {antialias, cubic_coefficient = -5.000000e-01 : f64, offset = array<f64: 5.000000e-01>, step = array<f64: 2.000000e+00>}
  %1 = lamella.resample cubic %x axes [1] size [4] half_pixel
      {antialias, cubic_coefficient = -0.5, offset = array<f64: 0.5>, step = array<f64: 2.0>} : (!image) -> tensor<1x4x6x6xf32>
  // CHECK: lamella.pool mean %arg0 kernel [3, 2] stride [2, 2] dilation [1, 2] padding [0, 1] [0, 0] {ceil_mode} :
  %2 = lamella.pool mean %x kernel [3, 2] stride [2, 2] dilation [1, 2] padding [0, 1] [0, 0] {ceil_mode}
      : (!image) -> tensor<1x8x3x3xf32>
  // CHECK: lamella.taps sum %arg0 axis 1 size 1 indices [0, 7] weights [5.000000e-01, 2.500000e-01] :
  %3 = lamella.taps sum %x axis 1 size 1 indices [0, 7] weights [0.5, 0.25] : (!image) -> tensor<1x1x6x6xf32>
  // CHECK: lamella.reduce argmax %arg0 axes [1] :
  %4 = lamella.reduce argmax %x axes [1] : (!image) -> tensor<1x1x6x6xsi64>
  return
}

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: !image, %scales: !vector) {
  // CHECK: %[[HALF:.*]] = lamella.constant dense<5.000000e-01> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  // CHECK: lamella.constant {lamella.name = "w"} dense_resource<blob> : tensor<2xf32>
  %w = lamella.constant {lamella.name = "w"} dense_resource<blob> : tensor<2xf32>
  // CHECK: lamella.map "less"(%arg0, %[[HALF]]) : {{.*}} -> tensor<1x8x6x6xi1>
  %0 = lamella.map "less"(%x, %half) : (!image, tensor<f32>) -> tensor<1x8x6x6xi1>
  // CHECK: lamella.cast %arg0 : {{.*}} -> tensor<1x8x6x6xf8E4M3FN>
  %1 = lamella.cast %x : (!image) -> tensor<1x8x6x6xf8E4M3FN>
  // CHECK: %[[BYTES:.*]] = lamella.quantize %arg0 scale %arg1 zero_point %[[HALF]] axis 1 :
  %2 = lamella.quantize %x scale %scales zero_point %half axis 1 : (!image, !vector, tensor<f32>) -> tensor<1x8x6x6xui8>
  // CHECK: lamella.dequantize %[[BYTES]] scale %[[HALF]] axis 1 :
  %3 = lamella.dequantize %2 scale %half axis 1 : (tensor<1x8x6x6xui8>, tensor<f32>) -> !image
  return
}

// CHECK-LABEL: @movement
func.func @movement(%x: !image) {
  // CHECK: lamella.concat %arg0, %arg0 axis 2 :
  %0 = lamella.concat %x, %x axis 2 : (!image, !image) -> tensor<1x8x12x6xf32>
  // CHECK: lamella.slice %arg0 axis 1 start 7 size 3 step -3 :
  %1 = lamella.slice %x axis 1 start 7 size 3 step -3 : (!image) -> tensor<1x3x6x6xf32>
  // CHECK: lamella.gather %arg0 axis 3 indices [5, 5] :
  %2 = lamella.gather %x axis 3 indices [5, 5] : (!image) -> tensor<1x8x6x2xf32>
  // CHECK: lamella.pad constant %arg0 by [0, 1, -2, 0] [0, 0, 0, 3] value 1.500000e+00 :
  %3 = lamella.pad constant %x by [0, 1, -2, 0] [0, 0, 0, 3] value 1.5 : (!image) -> tensor<1x9x4x9xf32>
  // CHECK: lamella.reshape %arg0 to [8, 36] :
  %4 = lamella.reshape %x to [8, 36] : (!image) -> tensor<8x36xf32>
  // CHECK: lamella.broadcast %arg0 to [0, 3, 8, 6, 6] :
  %5 = lamella.broadcast %x to [0, 3, 8, 6, 6] : (!image) -> tensor<0x3x8x6x6xf32>
  // CHECK: lamella.transpose %arg0 perm [0, 2, 3, 1] :
  %6 = lamella.transpose %x perm [0, 2, 3, 1] : (!image) -> tensor<1x6x6x8xf32>
  // CHECK: lamella.pixel_shuffle %arg0 factor 2 :
  %7 = lamella.pixel_shuffle %x factor 2 : (!image) -> tensor<1x2x12x12xf32>
  // CHECK: lamella.reorder %arg0 : {{.*}} -> tensor<1x8x6x6xf32, #lamella.layout<nChw16c>>
  %8 = lamella.reorder %x : (!image) -> tensor<1x8x6x6xf32, #lamella.layout<nChw16c>>
  // CHECK: lamella.prepared 3 : tensor<f32, #lamella.layout<>>
  %9 = lamella.prepared 3 : tensor<f32, #lamella.layout<>>
  return
}

// CHECK: blob: "0x040000000000803F00000040"
{-# dialect_resources: {builtin: {blob: "0x040000000000803F00000040"}} #-}
