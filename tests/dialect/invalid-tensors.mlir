// RUN: lamella-opt %s --split-input-file --verify-diagnostics

func.func @unknown_function(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{there is no elementwise function 'nope'}}
  %y = lamella.map "nope"(%x)
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @arity(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected 2 operands for 'add', found 1}}
  %y = lamella.map "add"(%x)
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @no_broadcast(%x: tensor<1x8x6xf32>, %w: tensor<8xf32>) {
  // expected-error @below {{expected the operand to broadcast with [1, 8, 6], found shape [8]}}
  %y = lamella.map "add"(%x, %w)
      : (tensor<1x8x6xf32>, tensor<8xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @scales(%x: tensor<1x8x6xf32>, %w: tensor<6xf32>) {
  // expected-error @below {{expected the scale to have shape [8], found [6]}}
  %y = lamella.quantize %x scale %w axis 1
      : (tensor<1x8x6xf32>, tensor<6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @argmax_axes(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected one axis for argmax, found [1, 2]}}
  %y = lamella.reduce argmax %x axes [1, 2]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @empty_argmax(%x: tensor<0xf32>) {
  // expected-error @below {{axis 0 of the input is empty, and so has no largest value}}
  %y = lamella.reduce argmax %x axes [0]
      : (tensor<0xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @nothing_to_join() {
  // expected-error @below {{expected at least one tensor to join}}
  %y = lamella.concat axis 0
      : () -> tensor<1x8x6xf32>
  return
}

// -----

func.func @unequal_parts(%x: tensor<1x8x6xf32>, %w: tensor<1x2x5xf32>) {
  // expected-error @below {{the first input has [1, 8, 6] and the input has [1, 2, 5]}}
  %y = lamella.concat %x, %w axis 1
      : (tensor<1x8x6xf32>, tensor<1x2x5xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @no_step(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a step other than 0}}
  %y = lamella.slice %x axis 1 start 0 size 1 step 0
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @slice_past_the_start(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{and so no position -1 on axis 1}}
  %y = lamella.slice %x axis 1 start 3 size 3 step -2
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @gather_past_the_end(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{and so no position 6 on axis 2}}
  %y = lamella.gather %x axis 2 indices [0, 6]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @wide_index(%x: tensor<5000000000xf32>) {
  // expected-error @below {{expected indices of at most 2147483647}}
  %y = lamella.gather %x axis 0 indices [4000000000]
      : (tensor<5000000000xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @taps_combiner(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected taps of sum, max or argmax, found mean}}
  %y = lamella.taps mean %x axis 2 size 1 indices [0]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @ragged_taps(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected 2 equal rows of indices, found 3 indices}}
  %y = lamella.taps sum %x axis 2 size 2 indices [0, 1, 2]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @taps_weights(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a weight for each of 2 indices, found 1}}
  %y = lamella.taps sum %x axis 2 size 1 indices [0, 1] weights [1.0]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @cropped_too_far(%x: tensor<6xf32>) {
  // expected-error @below {{padding of -4 and -3 crops more than the 6 positions on axis 0}}
  %y = lamella.pad constant %x by [-4] [-3]
      : (tensor<6xf32>) -> tensor<0xf32>
  return
}

// -----

func.func @reflected_too_far(%x: tensor<6xf32>) {
  // expected-error @below {{expected reflect padding of at most 5 on axis 0, which has 6 positions, found 6}}
  %y = lamella.pad reflect %x by [0] [6]
      : (tensor<6xf32>) -> tensor<12xf32>
  return
}

// -----

func.func @another_count(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{shape [7, 7] holds 49 values, but the input has 48, in shape [1, 8, 6]}}
  %y = lamella.reshape %x to [7, 7]
      : (tensor<1x8x6xf32>) -> tensor<7x7xf32>
  return
}

// -----

func.func @negative_extent(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{the result has a negative extent: [-6, -8]}}
  %y = lamella.reshape %x to [-6, -8]
      : (tensor<1x8x6xf32>) -> tensor<6x8xf32>
  return
}

// -----

func.func @short_perm(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a perm of all 3 axes of the input, found [1, 0]}}
  %y = lamella.transpose %x perm [1, 0]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @shuffle(%x: tensor<1x6x2x2xf32>) {
  // expected-error @below {{factor 2 needs a multiple of 4 channels, but the input has 6}}
  %y = lamella.pixel_shuffle %x factor 2
      : (tensor<1x6x2x2xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @too_many_axes(%x: tensor<1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error @below {{an operand has rank 9, but the limit is 8}}
  %y = lamella.cast %x
      : (tensor<1x1x1x1x1x1x1x1x1xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @too_large(%x: tensor<1xf32>) {
  // expected-error @below {{the result is too large}}
  %y = lamella.broadcast %x to [0, 4294967296, 4294967296]
      : (tensor<1xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @layout_of_another_rank(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{the result needs a layout of rank 3, but has #lamella.layout<nhwc>}}
  %y = lamella.reorder %x
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32, #lamella.layout<nhwc>>
  return
}

// -----

// expected-error @below {{expected a layout such as nhwc, nChw16c or Acdb32a, found 'nChw'}}
func.func private @unknown_layout(tensor<1x8x6x6xf32, #lamella.layout<nChw>>)

// -----

func.func @short_blob() {
  // expected-error @below {{expected 8 bytes in resource 'short', found 4}}
  %y = lamella.constant dense_resource<short> : tensor<2xf32>
  return
}
{-# dialect_resources: {builtin: {short: "0x040000000000803F"}} #-}

// -----

func.func @absent_blob() {
  // expected-error @below {{resource 'absent' has no data}}
  %y = lamella.constant dense_resource<absent> : tensor<2xf32>
  return
}

// -----

func.func @sparse() {
  // expected-error @below {{expected dense elements or a dense resource}}
  %y = lamella.constant sparse<[[0]], [1.0]> : tensor<2xf32>
  return
}

// -----

func.func @blocked_constant() {
  // expected-error @below {{expected a row-major constant, found layout A4a}}
  %y = lamella.constant dense<1.0> : tensor<2xf32, #lamella.layout<A4a>>
  return
}
