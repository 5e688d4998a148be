// RUN: lamella-opt --lamella-expand --split-input-file --verify-diagnostics %s

!x = tensor<1x1x1xf32>
func.func @deconv(%x: !x) -> !x {
  // expected-error @below {{run --lamella-deconv-to-conv first}}
  %y = lamella.deconv %x weight %x stride [1] dilation [1] padding [0] [0] output_padding [0] : (!x, !x) -> !x
  return %y : !x
}

// -----

!x = tensor<1x1x1x1x1x1xf32>
func.func @four_axes(%x: !x) -> !x {
  // expected-error @below {{expected at most 3 spatial axes, found 4}}
  %y = lamella.conv %x weight %x stride [1, 1, 1, 1] dilation [1, 1, 1, 1] padding [0, 0, 0, 0] [0, 0, 0, 0]
      : (!x, !x) -> !x
  return %y : !x
}

// -----

func.func @too_many_taps(%x: tensor<2xf32>) -> tensor<200000000xf32> {
  // expected-error @below {{expected at most 268435456 taps on one axis, found 200000000 positions of 4 each}}
  %y = lamella.resample cubic %x axes [0] size [200000000] half_pixel {exclude_outside} : (tensor<2xf32>) -> tensor<200000000xf32>
  return %y : tensor<200000000xf32>
}

// -----

func.func @too_long_an_axis(%x: tensor<3000000000xf32>) -> tensor<1xf32> {
  // expected-error @below {{expected fewer than 2^31 positions on axis 0, found 3000000000}}
  %y = lamella.gather %x axis 0 indices [1] : (tensor<3000000000xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
