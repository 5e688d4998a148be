// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=haswell --lamella-pack --split-input-file %s | FileCheck %s

// What depends on constants alone runs once.
// CHECK-LABEL: func @prepare()
// CHECK: lamella.map "exp"
// CHECK-LABEL: func @main(
// CHECK: %[[SCALE:.*]] = lamella.prepared 0
// CHECK-NEXT: lamella.kernel(%arg0, %[[SCALE]])
// CHECK-NOT: "exp"
// CHECK: return
!x = tensor<2xf32>
func.func @main(%x: !x) -> !x {
  %c = lamella.constant dense<[1.0, 2.0]> : !x
  %scale = lamella.map "exp"(%c) : (!x) -> !x
  %y = lamella.map "mul"(%x, %scale) : (!x, !x) -> !x
  return %y : !x
}

// -----

// A weight is packed as [output block][taps][input channel][outputs], once for all the convs that share it.
// CHECK-LABEL: func @prepare()
// CHECK-SAME: -> tensor<64x64x3x3xf32, #lamella.layout<Acdb{{[0-9]+}}a>> {
// CHECK-LABEL: func @main(
// CHECK: %[[W:.*]] = lamella.prepared 0
// CHECK: lamella.kernel(%arg0, %[[W]])
// CHECK: lamella.kernel(%arg1, %[[W]])
!x = tensor<1x64x14x14xf32, #lamella.layout<nChw8c>>
!w = tensor<64x64x3x3xf32>
func.func @main(%a: !x, %b: !x) -> (!x, !x) {
  %w = lamella.constant dense<0.5> : !w
  %0 = lamella.conv %a weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] algorithm direct : (!x, !w) -> !x
  %1 = lamella.conv %b weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] algorithm direct : (!x, !w) -> !x
  return %0, %1 : !x, !x
}

// -----

// Winograd's transform of a weight is a filter along its taps. The conv remembers how many there were.
// CHECK-LABEL: func @prepare()
// CHECK: lamella.taps sum %{{.*}} axis 2
// CHECK-LABEL: func @main(
// CHECK: lamella.prepared 0 : tensor<64x64x{{[4-9]|10}}xf32, #lamella.layout<Acb{{[0-9]+}}a>>
// CHECK: lamella.conv {{.*}}lamella.kernel = array<i64: 3>
!x = tensor<1x64x200xf32>
!w = tensor<64x64x3xf32>
func.func @main(%x: !x) -> !x {
  %w = lamella.constant dense<0.5> : !w
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [1] [1] algorithm winograd : (!x, !w) -> !x
  return %y : !x
}

// -----

// A weight that the caller passes is transformed in each call.
// CHECK-NOT: @prepare
// CHECK-LABEL: func @main(
// CHECK: lamella.pack_filter
// CHECK: lamella.conv
!x = tensor<1x64x200xf32>
!w = tensor<64x64x3xf32>
func.func @main(%x: !x, %w: !w) -> !x {
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [1] [1] algorithm winograd : (!x, !w) -> !x
  return %y : !x
}
