// RUN: not lamella-opt --lamella-pack %s 2>&1 | FileCheck %s
// RUN: not lamella-opt --lamella-place %s 2>&1 | FileCheck %s

// CHECK: has no plan; run --lamella-plan first
!t = tensor<64xf32>
func.func @main(%x: !t) -> !t {
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%in: !t):
    lamella.yield %in : !t
  }
  return %y : !t
}
