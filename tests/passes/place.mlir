// RUN: lamella-opt --lamella-place %s | FileCheck %s

!t = tensor<64xf32> // 256 bytes

// The third buffer takes the first one's place, and the result goes to the caller's.
// CHECK-LABEL: func @chain(
// CHECK: offsets = array<i64: 0,
// CHECK: offsets = array<i64: 256,
// CHECK: offsets = array<i64: 0,
// CHECK: offsets = array<i64: -1,
func.func @chain(%x: !t) -> !t {
  %a = lamella.kernel(%x) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %b = lamella.kernel(%a) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %c = lamella.kernel(%b) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %y = lamella.kernel(%c) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  return %y : !t
}

// The first buffer is read last, through a reshape, so it keeps its place throughout.
// CHECK-LABEL: func @skip(
// CHECK: offsets = array<i64: 0,
// CHECK: offsets = array<i64: 256,
// CHECK: offsets = array<i64: 512,
func.func @skip(%x: !t) -> (!t, !t) {
  %a = lamella.kernel(%x) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %same = lamella.reshape %a to [64] : (!t) -> !t
  %b = lamella.kernel(%a) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %c = lamella.kernel(%b) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %y = lamella.kernel(%c) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  %z = lamella.kernel(%same) tile [64] lanes 0 : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  return %y, %z : !t, !t
}
