// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=haswell --split-input-file --verify-diagnostics %s

!x = tensor<1x8x20xf32>
!w = tensor<8x1x3xf32>
func.func @depthwise(%x: !x, %w: !w) -> !x {
  // expected-error @below {{algorithm 'winograd' cannot serve a depthwise conv}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [1] [1] groups 8 algorithm winograd : (!x, !w) -> !x
  return %y : !x
}

// -----

!x = tensor<1x6x20xf32>
!w = tensor<6x3x3xf32>
func.func @narrow_groups(%x: !x, %w: !w) -> !x {
  // expected-error @below {{algorithm 'winograd' cannot serve groups whose outputs do not fill whole vectors}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [1] [1] groups 2 algorithm winograd : (!x, !w) -> !x
  return %y : !x
}

// -----

!x = tensor<1x8x20xf32>
!w = tensor<8x8x1xf32>
func.func @one_tap(%x: !x, %w: !w) -> !x {
  // expected-error @below {{it needs an axis with more taps than its stride}}
  %y = lamella.conv %x weight %w stride [1] dilation [1] padding [0] [0] algorithm winograd : (!x, !w) -> !x
  return %y : !x
}
