// RUN: lamella-opt --lamella-recognise %s | FileCheck %s
// RUN: lamella-opt --lamella-recognise --mlir-print-debuginfo --mlir-print-local-scope %s \
// RUN:   | FileCheck %s --check-prefix=NAMES

!t = tensor<2x8xf32>
!i = tensor<2x8xsi32>
!n = tensor<f32>

// CHECK-LABEL: func @silu(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "silu"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @silu(%x: !t) -> !t {
  %s = lamella.map "sigmoid"(%x) : (!t) -> !t
  %y = lamella.map "mul"(%s, %x) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @gate_of_another_tensor(
// CHECK-NOT: "silu"
// CHECK: return
func.func @gate_of_another_tensor(%x: !t) -> !t {
  %z = lamella.map "neg"(%x) : (!t) -> !t
  %s = lamella.map "sigmoid"(%z) : (!t) -> !t
  %y = lamella.map "mul"(%x, %s) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @mish(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "mish"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @mish(%x: !t) -> !t {
  %p = lamella.map "softplus"(%x) : (!t) -> !t
  %t = lamella.map "tanh"(%p) : (!t) -> !t
  %y = lamella.map "mul"(%x, %t) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @gelu_halved_last(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "gelu"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @gelu_halved_last(%x: !t) -> !t {
  %root = lamella.constant dense<1.41421354> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %a = lamella.map "div"(%x, %root) : (!t, !n) -> !t
  %e = lamella.map "erf"(%a) : (!t) -> !t
  %g = lamella.map "add"(%e, %one) : (!t, !n) -> !t
  %p = lamella.map "mul"(%x, %g) : (!t, !t) -> !t
  %y = lamella.map "mul"(%p, %half) : (!t, !n) -> !t
  return %y : !t
}

// CHECK-LABEL: func @gelu_halved_first(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "gelu"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @gelu_halved_first(%x: !t) -> !t {
  %scale = lamella.constant dense<0.707106769> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %h = lamella.map "mul"(%half, %x) : (!n, !t) -> !t
  %a = lamella.map "mul"(%x, %scale) : (!t, !n) -> !t
  %e = lamella.map "erf"(%a) : (!t) -> !t
  %g = lamella.map "add"(%one, %e) : (!n, !t) -> !t
  %y = lamella.map "mul"(%h, %g) : (!t, !t) -> !t
  return %y : !t
}

// A near miss is another function.
// CHECK-LABEL: func @gelu_with_a_rough_constant(
// CHECK-NOT: "gelu"
// CHECK: return
func.func @gelu_with_a_rough_constant(%x: !t) -> !t {
  %root = lamella.constant dense<1.414> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %a = lamella.map "div"(%x, %root) : (!t, !n) -> !t
  %e = lamella.map "erf"(%a) : (!t) -> !t
  %g = lamella.map "add"(%e, %one) : (!t, !n) -> !t
  %p = lamella.map "mul"(%x, %g) : (!t, !t) -> !t
  %y = lamella.map "mul"(%p, %half) : (!t, !n) -> !t
  return %y : !t
}

// CHECK-LABEL: func @gelu_tanh(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "gelu_tanh"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @gelu_tanh(%x: !t) -> !t {
  %three = lamella.constant dense<3.0> : tensor<f32>
  %k = lamella.constant dense<0.044715> : tensor<f32>
  %slope = lamella.constant dense<0.797884583> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %c = lamella.map "pow"(%x, %three) : (!t, !n) -> !t
  %d = lamella.map "mul"(%k, %c) : (!n, !t) -> !t
  %s = lamella.map "add"(%x, %d) : (!t, !t) -> !t
  %a = lamella.map "mul"(%slope, %s) : (!n, !t) -> !t
  %t = lamella.map "tanh"(%a) : (!t) -> !t
  %g = lamella.map "add"(%t, %one) : (!t, !n) -> !t
  %h = lamella.map "mul"(%half, %g) : (!n, !t) -> !t
  %y = lamella.map "mul"(%x, %h) : (!t, !t) -> !t
  return %y : !t
}

// The same cubic, as x·√(2/π)·(1 + 0.044715·x·x).
// CHECK-LABEL: func @gelu_tanh_factored(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "gelu_tanh"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @gelu_tanh_factored(%x: !t) -> !t {
  %k = lamella.constant dense<0.044715> : tensor<f32>
  %slope = lamella.constant dense<0.797884583> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %a = lamella.map "mul"(%x, %slope) : (!t, !n) -> !t
  %b = lamella.map "mul"(%k, %x) : (!n, !t) -> !t
  %c = lamella.map "mul"(%b, %x) : (!t, !t) -> !t
  %d = lamella.map "add"(%one, %c) : (!n, !t) -> !t
  %e = lamella.map "mul"(%a, %d) : (!t, !t) -> !t
  %t = lamella.map "tanh"(%e) : (!t) -> !t
  %g = lamella.map "add"(%one, %t) : (!n, !t) -> !t
  %h = lamella.map "mul"(%half, %x) : (!n, !t) -> !t
  %y = lamella.map "mul"(%h, %g) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @hardsigmoid_as_a_line(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "hardsigmoid"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @hardsigmoid_as_a_line(%x: !t) -> !t {
  %sixth = lamella.constant dense<0.166666672> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %zero = lamella.constant dense<0.0> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %a = lamella.map "mul"(%x, %sixth) : (!t, !n) -> !t
  %b = lamella.map "add"(%a, %half) : (!t, !n) -> !t
  %c = lamella.map "max"(%b, %zero) : (!t, !n) -> !t
  %y = lamella.map "min"(%c, %one) : (!t, !n) -> !t
  return %y : !t
}

// CHECK-LABEL: func @hardsigmoid_of_another_slope(
// CHECK-NOT: "hardsigmoid"
// CHECK: return
func.func @hardsigmoid_of_another_slope(%x: !t) -> !t {
  %fifth = lamella.constant dense<0.2> : tensor<f32>
  %half = lamella.constant dense<0.5> : tensor<f32>
  %zero = lamella.constant dense<0.0> : tensor<f32>
  %one = lamella.constant dense<1.0> : tensor<f32>
  %a = lamella.map "mul"(%x, %fifth) : (!t, !n) -> !t
  %b = lamella.map "add"(%a, %half) : (!t, !n) -> !t
  %c = lamella.map "max"(%b, %zero) : (!t, !n) -> !t
  %y = lamella.map "min"(%c, %one) : (!t, !n) -> !t
  return %y : !t
}

// CHECK-LABEL: func @hardswish_divided_first(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "hardswish"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @hardswish_divided_first(%x: !t) -> !t {
  %three = lamella.constant dense<3.0> : tensor<f32>
  %six = lamella.constant dense<6.0> : tensor<f32>
  %a = lamella.map "add"(%x, %three) : (!t, !n) -> !t
  %b = lamella.map "relu"(%a) : (!t) -> !t
  %c = lamella.map "min"(%b, %six) : (!t, !n) -> !t
  %g = lamella.map "div"(%c, %six) : (!t, !n) -> !t
  %y = lamella.map "mul"(%x, %g) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @hardswish_divided_last(
// CHECK-NEXT: %[[Y:.*]] = lamella.map "hardswish"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @hardswish_divided_last(%x: !t) -> !t {
  %three = lamella.constant dense<3.0> : tensor<f32>
  %zero = lamella.constant dense<0.0> : tensor<f32>
  %six = lamella.constant dense<6.0> : tensor<f32>
  %a = lamella.map "add"(%x, %three) : (!t, !n) -> !t
  %b = lamella.map "min"(%a, %six) : (!t, !n) -> !t
  %c = lamella.map "max"(%b, %zero) : (!t, !n) -> !t
  %p = lamella.map "mul"(%x, %c) : (!t, !t) -> !t
  %y = lamella.map "div"(%p, %six) : (!t, !n) -> !t
  return %y : !t
}

// CHECK-LABEL: func @integers_round_at_each_step(
// CHECK-NOT: "silu"
// CHECK: return
func.func @integers_round_at_each_step(%x: !i) -> !i {
  %s = lamella.map "sigmoid"(%x) : (!i) -> !i
  %y = lamella.map "mul"(%s, %x) : (!i, !i) -> !i
  return %y : !i
}

// CHECK-LABEL: func @gate_with_another_reader(
// CHECK-NEXT: %[[S:.*]] = lamella.map "sigmoid"(%arg0)
// CHECK-NEXT: %[[Y:.*]] = lamella.map "silu"(%arg0)
// CHECK-NEXT: return %[[Y]], %[[S]]
func.func @gate_with_another_reader(%x: !t) -> (!t, !t) {
  %s = lamella.map "sigmoid"(%x) : (!t) -> !t
  %y = lamella.map "mul"(%x, %s) : (!t, !t) -> !t
  return %y, %s : !t, !t
}

// CHECK-LABEL: func @splat_that_broadcasts(
// CHECK: lamella.map "mul"({{.*}} -> tensor<3x2x8xf32>
func.func @splat_that_broadcasts(%x: !t) -> tensor<3x2x8xf32> {
  %ones = lamella.constant dense<1.0> : tensor<3x1x1xf32>
  %s = lamella.map "sigmoid"(%x) : (!t) -> !t
  %g = lamella.map "mul"(%s, %ones) : (!t, tensor<3x1x1xf32>) -> tensor<3x2x8xf32>
  %y = lamella.map "mul"(%x, %g) : (!t, tensor<3x2x8xf32>) -> tensor<3x2x8xf32>
  return %y : tensor<3x2x8xf32>
}

// NAMES-LABEL: func @names(
// NAMES: lamella.map "silu"{{.*}} loc(fused["gate", "product"])
func.func @names(%x: !t) -> !t {
  %s = lamella.map "sigmoid"(%x) : (!t) -> !t loc("gate")
  %y = lamella.map "mul"(%x, %s) : (!t, !t) -> !t loc("product")
  return %y : !t
}
