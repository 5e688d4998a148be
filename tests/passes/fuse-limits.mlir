// RUN: lamella-opt %s --lamella-fuse --split-input-file | FileCheck %s

// Taps that read nothing but padding are sliced off.
// CHECK-LABEL: func @main
// CHECK: lamella.conv {{.*}} padding [0] [0] : (tensor<1x4x8xf32>, tensor<4x4x1xf32>)
func.func @main(%x: tensor<1x4x8xf32>, %w: tensor<4x4x3xf32>) -> tensor<1x4x8xf32> {
  %y = lamella.conv %x weight %w stride [1] dilation [1000] padding [1000] [1000]
      : (tensor<1x4x8xf32>, tensor<4x4x3xf32>) -> tensor<1x4x8xf32>
  return %y : tensor<1x4x8xf32>
}

// -----

// Each step reads the one before it in two ways, so one kernel's code would double with every step.
// CHECK-LABEL: func @main
// CHECK-COUNT-2: lamella.kernel
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %t1 = lamella.transpose %x perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v1 = lamella.map "sub"(%x, %t1) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t2 = lamella.transpose %v1 perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v2 = lamella.map "sub"(%v1, %t2) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t3 = lamella.transpose %v2 perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v3 = lamella.map "sub"(%v2, %t3) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t4 = lamella.transpose %v3 perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v4 = lamella.map "sub"(%v3, %t4) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t5 = lamella.transpose %v4 perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v5 = lamella.map "sub"(%v4, %t5) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t6 = lamella.transpose %v5 perm [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %v6 = lamella.map "sub"(%v5, %t6) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %v6 : tensor<4x4xf32>
}
