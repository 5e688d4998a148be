// RUN: lamella-opt %s --split-input-file --verify-diagnostics

func.func @uneven_groups(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{3 groups do not divide the 8 channels of the input}}
  %y:2 = lamella.moments %x groups 3
      : (tensor<1x8x6xf32>) -> (tensor<1x3xf32>, tensor<1x3xf32>)
  return
}

// -----

func.func @statistics(%x: tensor<1x8x6xf32>, %w: tensor<1x4xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{expected the variance to have shape [1, 4], found [4]}}
  %y = lamella.group_norm %x mean %w variance %b groups 4 eps 0.1
      : (tensor<1x8x6xf32>, tensor<1x4xf32>, tensor<4xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @scale(%x: tensor<1x8x6xf32>, %w: tensor<8xf32>, %b: tensor<6xf32>) {
  // expected-error @below {{expected the weight to have shape [8], found [6]}}
  %y = lamella.batch_norm %x mean %w variance %w weight %b eps 0.1
      : (tensor<1x8x6xf32>, tensor<8xf32>, tensor<8xf32>, tensor<6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @negative_eps(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a finite eps of at least 0, found -1}}
  %y = lamella.layer_norm %x axes [2] eps -1.0
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @wider_bias(%x: tensor<1x8x6xf32>, %w: tensor<2x1x6xf32>) {
  // expected-error @below {{expected the bias to broadcast to [1, 8, 6], found shape [2, 1, 6]}}
  %y = lamella.layer_norm %x bias %w axes [2] eps 0.1
      : (tensor<1x8x6xf32>, tensor<2x1x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @no_such_axis(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{the input has shape [1, 8, 6], and so no axis 3}}
  %y = lamella.softmax %x axes [3]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @repeated_axis(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{axis 1 is given twice in [1, 1]}}
  %y = lamella.softmax %x axes [1, 1]
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @sizes(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a size for 2 axes, found [3]}}
  %y = lamella.resample linear %x axes [1, 2] size [3] half_pixel
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @step_alone(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected both a step and an offset for each of the axes [2]}}
  %y = lamella.resample linear %x axes [2] size [6] half_pixel {step = array<f64: 1.0>}
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @far_offset(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected each step and offset to be within 268435456 of zero}}
  %y = lamella.resample linear %x axes [2] size [6] half_pixel {step = array<f64: 1.0>, offset = array<f64: 1.0e30>}
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @infinite_coefficient(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a finite cubic_coefficient}}
  %y = lamella.resample cubic %x axes [2] size [6] half_pixel {cubic_coefficient = 0x7FF0000000000000 : f64}
      : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @nothing_to_resample(%x: tensor<1x8x0xf32>) {
  // expected-error @below {{axis 2 of the input is empty, and cannot be resampled to 6}}
  %y = lamella.resample linear %x axes [2] size [6] half_pixel
      : (tensor<1x8x0xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @long_resample(%x: tensor<1x1x300000000xf32>) {
  // expected-error @below {{expected a resampled extent of at most 268435456, found 300000000}}
  %y = lamella.resample linear %x axes [2] size [6] half_pixel
      : (tensor<1x1x300000000xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @linear_rank(%x: tensor<1x8x6xf32>, %w: tensor<6xf32>) {
  // expected-error @below {{expected the weight to have rank 2, found shape [6]}}
  %y = lamella.linear %x weight %w
      : (tensor<1x8x6xf32>, tensor<6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @features(%x: tensor<1x8x6xf32>, %w: tensor<6x8xf32>) {
  // expected-error @below {{the weight expects 8 features on the last axis, but the input has shape [1, 8, 6]}}
  %y = lamella.linear %x weight %w
      : (tensor<1x8x6xf32>, tensor<6x8xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @inner_extents(%x: tensor<1x8x6xf32>, %w: tensor<8x6xf32>) {
  // expected-error @below {{of shape [8, 6]: the inner extents differ}}
  %y = lamella.matmul %x, %w
      : (tensor<1x8x6xf32>, tensor<8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @batches(%x: tensor<2x8x6xf32>, %w: tensor<3x6x8xf32>) {
  // expected-error @below {{the batches do not broadcast}}
  %y = lamella.matmul %x, %w
      : (tensor<2x8x6xf32>, tensor<3x6x8xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @uneven_softmax_groups(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected groups that divide axis 1, which must be among the axes, found 3}}
  %y = lamella.softmax %x axes [1] groups 3 : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @softmax_groups_off_its_axes(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected groups that divide axis 1, which must be among the axes, found 2}}
  %y = lamella.softmax %x axes [2] groups 2 : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}

// -----

func.func @no_softmax_groups(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected groups that divide axis 1, which must be among the axes, found 0}}
  %y = lamella.softmax %x axes [1] groups 0 : (tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
  return
}
