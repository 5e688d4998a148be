// RUN: lamella-opt --lamella-fuse %s | FileCheck %s
// RUN: lamella-opt --lamella-fuse --lamella-fuse %s | FileCheck %s

!x = tensor<1x8x6xf32>
!wide = tensor<1x16x6xf32>
!w = tensor<8x8x1xf32>
!g = tensor<1x2xf32>

// CHECK-LABEL: func @epilogue(
// CHECK-NEXT: %[[Y:.*]] = lamella.kernel
// CHECK-NEXT: ^bb0
// CHECK-NEXT: lamella.conv
// CHECK-NEXT: lamella.map "add"
// CHECK-NEXT: lamella.map "relu"
// CHECK-NEXT: lamella.yield
// CHECK-NEXT: }
// CHECK-NEXT: return %[[Y]]
func.func @epilogue(%x: !x, %w: !w) -> !x {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "add"(%0, %x) : (!x, !x) -> !x
  %2 = lamella.map "relu"(%1) : (!x) -> !x
  return %2 : !x
}

// CHECK-LABEL: func @epilogue_ends_at_a_result(
// CHECK: %[[CONV:.*]] = lamella.conv
// CHECK-NEXT: lamella.yield %[[CONV]]
// CHECK: lamella.kernel
// CHECK: lamella.map "relu"
func.func @epilogue_ends_at_a_result(%x: !x, %w: !w) -> (!x, !x) {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "relu"(%0) : (!x) -> !x
  return %0, %1 : !x, !x
}

// CHECK-LABEL: func @prologue_of_two_readers(
// CHECK-NEXT: lamella.kernel(%arg0, %arg1)
// CHECK: %[[FIRST:.*]] = lamella.map "relu"
// CHECK-NEXT: lamella.conv %[[FIRST]]
// CHECK: lamella.kernel(%arg0, %arg2)
// CHECK: %[[SECOND:.*]] = lamella.map "relu"
// CHECK-NEXT: lamella.conv %[[SECOND]]
func.func @prologue_of_two_readers(%x: !x, %v: !w, %w: !w) -> (!x, !x) {
  %0 = lamella.map "relu"(%x) : (!x) -> !x
  %1 = lamella.conv %0 weight %v stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %2 = lamella.conv %0 weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  return %1, %2 : !x, !x
}

// CHECK-LABEL: func @concat_in_its_reader(
// CHECK-NEXT: lamella.kernel(%arg0, %arg1, %arg2)
// CHECK: %[[JOINED:.*]] = lamella.concat
// CHECK-NEXT: lamella.conv %[[JOINED]]
func.func @concat_in_its_reader(%a: !x, %b: !x, %w: tensor<8x16x1xf32>) -> !x {
  %0 = lamella.concat %a, %b axis 1 : (!x, !x) -> !wide
  %1 = lamella.conv %0 weight %w stride [1] dilation [1] padding [0] [0] : (!wide, tensor<8x16x1xf32>) -> !x
  return %1 : !x
}

// CHECK-LABEL: func @moments_in_the_producer(
// CHECK: %[[CONV:.*]] = lamella.conv
// CHECK-NEXT: %[[MEAN:.*]], %[[VARIANCE:.*]] = lamella.moments %[[CONV]]
// CHECK-NEXT: lamella.yield %[[CONV]], %[[MEAN]], %[[VARIANCE]]
func.func @moments_in_the_producer(%x: !x, %w: !w) -> (!x, !g, !g) {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %mean, %variance = lamella.moments %0 groups 2 : (!x) -> (!g, !g)
  return %0, %mean, %variance : !x, !g, !g
}

// CHECK-LABEL: func @filter_chain(
// CHECK-NEXT: lamella.kernel
// CHECK: %[[ROWS:.*]] = lamella.taps max %{{.*}} axis 0
// CHECK-NEXT: lamella.taps max %[[ROWS]] axis 1
func.func @filter_chain(%x: tensor<4x4xf32>) -> tensor<2x2xf32> {
  %0 = lamella.taps max %x axis 0 size 2 indices [0, 1, 2, 3] : (tensor<4x4xf32>) -> tensor<2x4xf32>
  %1 = lamella.taps max %0 axis 1 size 2 indices [0, 1, 2, 3] : (tensor<2x4xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// CHECK-LABEL: func @overwrites_in_place(
// CHECK-NEXT: %[[Y:.*]] = lamella.kernel
// CHECK-NOT: lamella.kernel
// CHECK: return %[[Y]]
func.func @overwrites_in_place(%x: !x, %sum: !x, %w: !w) -> (!x {lamella.overwrites = 1}) {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.map "add"(%0, %sum) : (!x, !x) -> !x
  return %1 : !x
}

// Each output of the conv reads every channel, so none may be written over before all are computed.
// CHECK-LABEL: func @overwrites_what_it_reads(
// CHECK-NEXT: %[[Y:.*]] = lamella.kernel
// CHECK: %[[COPY:.*]] = lamella.kernel(%[[Y]])
// CHECK: return %[[COPY]]
func.func @overwrites_what_it_reads(%x: !x, %w: !w) -> (!x {lamella.overwrites = 0}) {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  return %0 : !x
}

// CHECK-LABEL: func @overwrites_what_is_read_later(
// CHECK-NEXT: %[[EXP:.*]] = lamella.kernel(%arg0)
// CHECK: %[[ABS:.*]] = lamella.kernel(%arg0)
// CHECK: %[[COPY:.*]] = lamella.kernel(%[[EXP]])
// CHECK: return %[[COPY]], %[[ABS]]
func.func @overwrites_what_is_read_later(%x: !x) -> (!x {lamella.overwrites = 0}, !x) {
  %0 = lamella.map "exp"(%x) : (!x) -> !x
  %1 = lamella.map "abs"(%x) : (!x) -> !x
  return %0, %1 : !x, !x
}

// CHECK-LABEL: func @transposes_by_storing(
// CHECK-NEXT: %[[Y:.*]] = lamella.kernel{{.*}} -> tensor<1x8x6xf32, #lamella.layout<nwc>>
// CHECK-NOT: lamella.kernel
// CHECK: %[[LAST:.*]] = lamella.transpose %[[Y]]
// CHECK-NEXT: return %[[LAST]]
func.func @transposes_by_storing(%x: !x, %w: !w) -> tensor<1x6x8xf32> {
  %0 = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x
  %1 = lamella.transpose %0 perm [0, 2, 1] : (!x) -> tensor<1x6x8xf32>
  return %1 : tensor<1x6x8xf32>
}
