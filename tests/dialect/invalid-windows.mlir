// RUN: lamella-opt %s --split-input-file --verify-diagnostics

func.func @wrong_result(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected a result of shape [1, 4, 4], found [1, 4, 5]}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @no_channels(%x: tensor<8xf32>, %w: tensor<8xf32>) {
  // expected-error @below {{expected the input to have rank 2 or more, found shape [8]}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0]
      : (tensor<8xf32>, tensor<8xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @weight_rank(%x: tensor<1x8x6xf32>, %w: tensor<4x8xf32>) {
  // expected-error @below {{expected the weight to have rank 3, as the input has, found shape [4, 8]}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @channels(%x: tensor<1x8x6xf32>, %w: tensor<4x3x3xf32>) {
  // expected-error @below {{the weight expects 6 input channels in 2 groups, but the input has 8}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] groups 2
      : (tensor<1x8x6xf32>, tensor<4x3x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @no_groups(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected groups of at least 1, found 0}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] groups 0
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @uneven_groups(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{8 groups do not divide the 4 output channels of the weight}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] groups 8
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @bias(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>, %b: tensor<8xf32>) {
  // expected-error @below {{expected the bias to have shape [4], found [8]}}
  %y = lamella.conv %x weight %w bias %b stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>, tensor<8xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @empty_kernel(%x: tensor<1x8x6xf32>, %w: tensor<4x8x0xf32>) {
  // expected-error @below {{expected a kernel of at least 1, found 0}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x0xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @stride_rank(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected a stride for 1 axis, found [1, 1]}}
  %y = lamella.conv %x weight %w stride [1, 1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @huge_stride(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected a stride of at most 1048576, found 9223372036854775807}}
  %y = lamella.conv %x weight %w stride [9223372036854775807] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @no_dilation(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected a dilation of at least 1, found 0}}
  %y = lamella.conv %x weight %w stride [1] dilation [0] padding [0] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @wide_kernel(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{the kernel spans 9 positions on axis 2, but the input has only 7 with its padding}}
  %y = lamella.conv %x weight %w stride [1] dilation [4] padding [1] [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @phases_rank(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected phases for 1 spatial axes, found 0}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] phases []
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @phases_with_stride(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{a conv in phases takes no stride and no padding}}
  %y = lamella.conv %x weight %w stride [2] dilation [1] padding [0] [0] phases [#lamella.phases<size = 6, offsets = [0], taps = [3]>]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @uneven_phases(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{2 phases do not divide the kernel's 3 slots on axis 2}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] phases [#lamella.phases<size = 6, offsets = [0, 0], taps = [1, 1]>]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @taps_of_phases(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected taps for 1 phases, found [1, 1]}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] phases [#lamella.phases<size = 6, offsets = [0], taps = [1, 1]>]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @more_taps_than_slots(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{expected taps of at most 3, found 4}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] phases [#lamella.phases<size = 6, offsets = [0], taps = [4]>]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @bias_of_phases(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>, %b: tensor<4x2xf32>) {
  // expected-error @below {{expected the bias to have shape [4, 3], found [4, 2]}}
  %y = lamella.conv %x weight %w bias %b stride [1] dilation [1] padding [0] [0] phases [#lamella.phases<size = 6, offsets = [0, 0, 0], taps = [1, 1, 1]>]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>, tensor<4x2xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @deconv_channels(%x: tensor<1x8x6xf32>, %w: tensor<4x8x3xf32>) {
  // expected-error @below {{the weight expects 4 input channels, but the input has 8}}
  %y = lamella.deconv %x weight %w stride [1] dilation [1] padding [0] [0] output_padding [0]
      : (tensor<1x8x6xf32>, tensor<4x8x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @negative_output_padding(%x: tensor<1x8x6xf32>, %w: tensor<8x4x3xf32>) {
  // expected-error @below {{expected output_padding of at least 0, found -1}}
  %y = lamella.deconv %x weight %w stride [1] dilation [1] padding [0] [0] output_padding [-1]
      : (tensor<1x8x6xf32>, tensor<8x4x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @all_cropped(%x: tensor<1x8x6xf32>, %w: tensor<8x4x3xf32>) {
  // expected-error @below {{padding of 4 and 4 leaves nothing of the 8 positions on axis 2}}
  %y = lamella.deconv %x weight %w stride [1] dilation [1] padding [4] [4] output_padding [0]
      : (tensor<1x8x6xf32>, tensor<8x4x3xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @pool_combiner(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected a pool of max or mean, found sum}}
  %y = lamella.pool sum %x kernel [2] stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @window_in_the_padding(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{expected padding below the kernel's span of 2 on axis 2, found 2}}
  %y = lamella.pool max %x kernel [2] stride [1] dilation [1] padding [0] [2]
      : (tensor<1x8x6xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @wide_pool(%x: tensor<1x8x6xf32>) {
  // expected-error @below {{the kernel spans 7 positions on axis 2, but the input has only 6}}
  %y = lamella.pool max %x kernel [7] stride [1] dilation [1] padding [0] [0]
      : (tensor<1x8x6xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @long_pool(%x: tensor<1x1x200000000xf32>) {
  // expected-error @below {{axis 2 is too long to pool}}
  %y = lamella.pool max %x kernel [2] stride [1] dilation [1] padding [0] [0]
      : (tensor<1x1x200000000xf32>) -> tensor<1x4x4xf32>
  return
}
