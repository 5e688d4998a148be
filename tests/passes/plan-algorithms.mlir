// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=haswell %s | FileCheck %s --check-prefixes=CHECK,AUTO
// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=skylake-avx512 %s | FileCheck %s --check-prefixes=CHECK,AUTO
// RUN: lamella-opt --lamella-fuse --lamella-plan="cpu=haswell algorithm=direct" %s \
// RUN:   | FileCheck %s --check-prefixes=CHECK,DIRECT

!x = tensor<1x64x56x56xf32>
!w = tensor<64x64x3x3xf32>

// CHECK-LABEL: func @names_none(
// AUTO: winograd = [{{[0-9]}}, {{[0-9]}}]
// DIRECT: winograd = []
func.func @names_none(%x: !x, %w: !w) -> !x {
  %y = lamella.conv %x weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: func @names_direct(
// CHECK: winograd = []
func.func @names_direct(%x: !x, %w: !w) -> !x {
  %y = lamella.conv %x weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] algorithm direct
      : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: func @names_winograd(
// CHECK: winograd = [{{[0-9]}}, {{[0-9]}}]
func.func @names_winograd(%x: !x, %w: !w) -> !x {
  %y = lamella.conv %x weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] algorithm winograd
      : (!x, !w) -> !x
  return %y : !x
}
