// RUN: lamella-opt --lamella-plan=cpu=haswell --lamella-pack --split-input-file --verify-diagnostics %s

!t = tensor<4x4xf32>
#schedule = #lamella.schedule<registers = [4, 1], chunk = 4, unrolled = 0, winograd = [], prefetch = false>
func.func @main(%x: !t) -> !t {
  %y = lamella.kernel(%x) tile [4, 4] lanes 0 : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{cannot have its lanes on axis 0}}
    %0 = lamella.conv %a weight %a stride [] dilation [] padding [] [] {lamella.schedule = #schedule} : (!t, !t) -> !t
    lamella.yield %0 : !t
  }
  return %y : !t
}

// -----

!t = tensor<4x4xf32>
#schedule = #lamella.schedule<registers = [4, 1], chunk = 4, unrolled = 0, winograd = [], prefetch = false>
func.func @prepare() {
  return
}
func.func @main(%x: !t) -> !t {
  %y = lamella.kernel(%x) tile [4, 4] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{expected its schedule's packed weight, 'tensor<4x4xf32, #lamella.layout<Ab8a>>'}}
    %0 = lamella.conv %a weight %a stride [] dilation [] padding [] [] {lamella.schedule = #schedule} : (!t, !t) -> !t
    lamella.yield %0 : !t
  }
  return %y : !t
}
