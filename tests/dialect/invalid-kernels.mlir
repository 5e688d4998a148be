// RUN: lamella-opt %s --split-input-file --verify-diagnostics

!t = tensor<2x4xf32>
func.func @arguments(%x: !t) {
  // expected-error @below {{expected its body to take the types of its inputs}}
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t, %b: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @yielded_types(%x: !t) {
  // expected-error @below {{expected its body to yield the types of its results}}
  %y = lamella.kernel(%x) : (!t) -> tensor<8xf32> {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @two_results(%x: !t) {
  // expected-error @below {{expected one result}}
  %y:2 = lamella.kernel(%x) : (!t) -> (!t, !t) {
  ^bb0(%a: !t):
    lamella.yield %a, %a : !t, !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
!g = tensor<2x2xf32>
func.func @swapped_moments(%x: !t) {
  // expected-error @below {{expected to yield a mean and a variance, after their input or alone}}
  %y:2 = lamella.kernel(%x) : (!t) -> (!g, !g) {
  ^bb0(%a: !t):
    %mean, %variance = lamella.moments %a groups 2 : (!t) -> (!g, !g)
    lamella.yield %variance, %mean : !g, !g
  }
  return
}

// -----

!t = tensor<2x4xf32>
!g = tensor<2x2xf32>
func.func @reads_its_moments(%x: !t) {
  // expected-error @below {{expected its moments to be read only by later kernels}}
  %y:2 = lamella.kernel(%x) : (!t) -> (!g, !g) {
  ^bb0(%a: !t):
    %mean, %variance = lamella.moments %a groups 2 : (!t) -> (!g, !g)
    %0 = lamella.map "sqrt"(%variance) : (!g) -> !g
    lamella.yield %mean, %variance : !g, !g
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @no_generator(%x: !t) {
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{has no generator, so it cannot stand in a kernel}}
    %0 = lamella.reshape %a to [2, 4] : (!t) -> !t
    lamella.yield %0 : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @view_of_a_stage(%x: !t) {
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %0 = lamella.softmax %a axes [1] : (!t) -> !t
    // expected-error @below {{cannot view or broadcast what a stage of the same kernel computes}}
    %1 = lamella.transpose %0 perm [0, 1] : (!t) -> !t
    lamella.yield %1 : !t
  }
  return
}

// -----

!t = tensor<1x1x1xf32>
func.func @computed_weight(%x: !t) {
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    %0 = lamella.map "abs"(%a) : (!t) -> !t
    // expected-error @below {{expected its weight and bias to be inputs of the kernel}}
    %1 = lamella.conv %a weight %0 stride [1] dilation [1] padding [0] [0] : (!t, !t) -> !t
    lamella.yield %1 : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @tile_rank(%x: !t) {
  // expected-error @below {{expected a tile of 2 positive extents}}
  %y = lamella.kernel(%x) tile [2] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @empty_tile(%x: !t) {
  // expected-error @below {{expected a tile of 2 positive extents}}
  %y = lamella.kernel(%x) tile [2, 0] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @lanes(%x: !t) {
  // expected-error @below {{expected its lanes on one of 2 axes, but found axis 2}}
  %y = lamella.kernel(%x) tile [2, 4] lanes 2 : (!t) -> !t {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

!t = tensor<2x4xf32>
func.func @offsets(%x: !t) {
  // expected-error @below {{expected an offset for each result, and one for its partial sums}}
  %y = lamella.kernel(%x) tile [2, 4] lanes 1 {offsets = array<i64: 0>} : (!t) -> !t {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{expected lanes, and a tile no larger than its result}}
  %y = lamella.kernel(%x) tile [9] lanes 0 : (tensor<8xf32>) -> tensor<8xf32> {
  ^bb0(%a: tensor<8xf32>):
    %0 = lamella.map "relu"(%a) : (tensor<8xf32>) -> tensor<8xf32>
    lamella.yield %0 : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<1x8xf32>, %w: tensor<8x8xf32>) -> tensor<1x8xf32> {
  %y = lamella.kernel(%x, %w) tile [1, 8] lanes 1 : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32> {
  ^bb0(%a: tensor<1x8xf32>, %b: tensor<8x8xf32>):
    // expected-error @+1 {{expected a schedule in a planned kernel}}
    %0 = lamella.conv %a weight %b stride [] dilation [] padding [] []
        : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32>
    lamella.yield %0 : tensor<1x8xf32>
  }
  return %y : tensor<1x8xf32>
}

// -----

!t = tensor<4xf32, #lamella.layout<nhwc>>
func.func @layout_of_another_rank(%x: !t) -> !t {
  // expected-error @below {{an input needs a layout of rank 1}}
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    lamella.yield %a : !t
  }
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @unread(%x: !t) -> !t {
  %y = lamella.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{expected a reader in its kernel}}
    %0 = lamella.map "relu"(%a) : (!t) -> !t
    lamella.yield %a : !t
  }
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
func.func @plan_of_a_faulty_conv(%x: !t) -> !t {
  %y = lamella.kernel(%x) tile [1, 1, 1] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{stride}}
    %0 = lamella.conv %a weight %a stride [0] dilation [1] padding [0] [0]
        {lamella.schedule = #lamella.schedule<registers = [1, 1, 1], chunk = 1, unrolled = 0, winograd = [2], prefetch = false>}
        : (!t, !t) -> !t
    lamella.yield %0 : !t
  }
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
func.func @gradient_without_a_schedule(%x: !t) -> !t {
  %y = lamella.kernel(%x) tile [1, 1, 1] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{expected a schedule in a planned kernel}}
    %0 = lamella.weight_gradient %a, %a kernel [1] stride [1] dilation [1] before [0] parts 1 block [1, 1] : (!t, !t) -> !t
    lamella.yield %0 : !t
  }
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
func.func @gradient_without_a_block(%x: !t) -> !t {
  %y = lamella.kernel(%x) tile [1, 1, 1] lanes 1 : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{expected a block in a planned kernel}}
    %0 = lamella.weight_gradient %a, %a kernel [1] stride [1] dilation [1] before [0] parts 1 : (!t, !t) -> !t
    lamella.yield %0 : !t
  }
  return %y : !t
}
