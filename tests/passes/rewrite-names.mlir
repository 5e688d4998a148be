// Every node stays named on an op that runs in every call.
// RUN: lamella-opt --lamella-simplify --lamella-deconv-to-conv --lamella-expand \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope %s | FileCheck %s

!x = tensor<1x4x4xf32>
!w = tensor<4x4x1xf32>
!c = tensor<4xf32>

// CHECK-LABEL: func @folded(
// CHECK: lamella.conv {{.*}} loc(fused["conv", "pad", "norm", "copy"])
func.func @folded(%x: tensor<1x4x3xf32>) -> !x {
  %w = lamella.constant dense<2.0> : !w
  %c = lamella.constant dense<2.0> : !c
  %0 = lamella.pad constant %x by [0, 0, 1] [0, 0, 0] : (tensor<1x4x3xf32>) -> !x loc("pad")
  %1 = lamella.conv %0 weight %w stride [1] dilation [1] padding [0] [0] : (!x, !w) -> !x loc("conv")
  %2 = lamella.batch_norm %1 mean %c variance %c eps 1.0e-5 : (!x, !c, !c) -> !x loc("norm")
  %3 = lamella.map "identity"(%2) : (!x) -> !x loc("copy")
  return %3 : !x
}

// CHECK-LABEL: func @no_op_on_an_input(
// CHECK-NEXT: lamella.map "exp"(%arg0) {{.*}} loc(fused["exp", "same"])
func.func @no_op_on_an_input(%x: !x) -> !x {
  %0 = lamella.reshape %x to [1, 4, 4] : (!x) -> !x loc("same")
  %1 = lamella.map "exp"(%0) : (!x) -> !x loc("exp")
  return %1 : !x
}

// CHECK-LABEL: func @nothing_but_a_no_op(
// CHECK-NEXT: lamella.map "identity"(%arg0) {{.*}} loc("same")
func.func @nothing_but_a_no_op(%x: !x) -> !x {
  %0 = lamella.resample linear %x axes [2] size [4] half_pixel : (!x) -> !x loc("same")
  return %0 : !x
}

// CHECK-LABEL: func @node_of_constants(
// CHECK: lamella.map "add"{{.*}} loc(fused["sum", "gain"])
func.func @node_of_constants(%x: !x) -> !x {
  %c = lamella.constant dense<2.0> : !c
  %0 = lamella.map "exp"(%c) : (!c) -> !c loc("gain")
  %1 = lamella.map "add"(%x, %0) : (!x, !c) -> !x loc("sum")
  return %1 : !x
}
