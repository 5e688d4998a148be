// RUN: lamella-opt --lamella-recognise %s | FileCheck %s

!x = tensor<2x6x4x4xf32>
!grouped = tensor<2x3x32xf32>
!moment = tensor<2x3xf32>
!channel = tensor<6x1x1xf32>
!pixel = tensor<2x1x4x4xf32>
!last = tensor<2x4x4x6xf32>
!n = tensor<f32>

// CHECK-LABEL: func @group_norm(
// CHECK-NEXT: %[[M:.*]], %[[V:.*]] = lamella.moments %arg0 groups 3
// CHECK-NEXT: %[[W:.*]] = lamella.reshape %arg1 to [6]
// CHECK-NEXT: %[[B:.*]] = lamella.reshape %arg2 to [6]
// CHECK-NEXT: %[[Y:.*]] = lamella.group_norm %arg0 mean %[[M]] variance %[[V]] weight %[[W]] bias %[[B]] groups 3
// CHECK-NEXT: return %[[Y]]
func.func @group_norm(%x: !x, %w: !channel, %b: !channel) -> !x {
  %ones = lamella.constant dense<1.0> : tensor<3xf32>
  %g = lamella.reshape %x to [2, 3, 32] : (!x) -> !grouped
  %m, %v = lamella.moments %g groups 3 : (!grouped) -> (!moment, !moment)
  %n = lamella.group_norm %g mean %m variance %v weight %ones groups 3 eps 1.0e-5
      : (!grouped, !moment, !moment, tensor<3xf32>) -> !grouped
  %r = lamella.reshape %n to [2, 6, 4, 4] : (!grouped) -> !x
  %s = lamella.map "mul"(%r, %w) : (!x, !channel) -> !x
  %y = lamella.map "add"(%b, %s) : (!channel, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @weight_per_group(
// CHECK: %[[W:.*]] = lamella.gather %arg1 axis 0 indices [0, 0, 1, 1, 2, 2]
// CHECK: lamella.group_norm %arg0 {{.*}} weight %[[W]] groups 3
func.func @weight_per_group(%x: !x, %w: tensor<3xf32>) -> !x {
  %g = lamella.reshape %x to [2, 3, 32] : (!x) -> !grouped
  %m, %v = lamella.moments %g groups 3 : (!grouped) -> (!moment, !moment)
  %n = lamella.group_norm %g mean %m variance %v weight %w groups 3 eps 1.0e-5
      : (!grouped, !moment, !moment, tensor<3xf32>) -> !grouped
  %y = lamella.reshape %n to [2, 6, 4, 4] : (!grouped) -> !x
  return %y : !x
}

// Four groups cut through the six channels.
// CHECK-LABEL: func @groups_that_split_a_channel(
// CHECK: lamella.group_norm {{.*}} -> tensor<2x4x24xf32>
func.func @groups_that_split_a_channel(%x: !x) -> !x {
  %g = lamella.reshape %x to [2, 4, 24] : (!x) -> tensor<2x4x24xf32>
  %m, %v = lamella.moments %g groups 4 : (tensor<2x4x24xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>)
  %n = lamella.group_norm %g mean %m variance %v groups 4 eps 1.0e-5
      : (tensor<2x4x24xf32>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4x24xf32>
  %y = lamella.reshape %n to [2, 6, 4, 4] : (tensor<2x4x24xf32>) -> !x
  return %y : !x
}

// CHECK-LABEL: func @channels_first_layer_norm(
// CHECK-NEXT: %[[Y:.*]] = lamella.layer_norm %arg0 weight %arg1 bias %arg2 axes [1] eps 2.500000e-01
// CHECK-NEXT: return %[[Y]]
func.func @channels_first_layer_norm(%x: !x, %w: !channel, %b: !channel) -> !x {
  %two = lamella.constant dense<2.0> : !n
  %eps = lamella.constant dense<0.25> : !n
  %mean = lamella.reduce mean %x axes [1] : (!x) -> !pixel
  %d = lamella.map "sub"(%x, %mean) : (!x, !pixel) -> !x
  %squares = lamella.map "pow"(%d, %two) : (!x, !n) -> !x
  %variance = lamella.reduce mean %squares axes [1] : (!x) -> !pixel
  %again = lamella.map "sub"(%x, %mean) : (!x, !pixel) -> !x
  %sum = lamella.map "add"(%variance, %eps) : (!pixel, !n) -> !pixel
  %root = lamella.map "sqrt"(%sum) : (!pixel) -> !pixel
  %n = lamella.map "div"(%again, %root) : (!x, !pixel) -> !x
  %s = lamella.map "mul"(%w, %n) : (!channel, !x) -> !x
  %y = lamella.map "add"(%s, %b) : (!x, !channel) -> !x
  return %y : !x
}

// CHECK-LABEL: func @layer_norm_then_residual(
// CHECK-NEXT: %[[N:.*]] = lamella.layer_norm %arg0 axes [1]
// CHECK-NEXT: lamella.map "add"(%[[N]], %arg0)
func.func @layer_norm_then_residual(%x: !x) -> !x {
  %eps = lamella.constant dense<0.25> : !n
  %mean = lamella.reduce mean %x axes [1] : (!x) -> !pixel
  %d = lamella.map "sub"(%x, %mean) : (!x, !pixel) -> !x
  %squares = lamella.map "mul"(%d, %d) : (!x, !x) -> !x
  %variance = lamella.reduce mean %squares axes [1] : (!x) -> !pixel
  %sum = lamella.map "add"(%variance, %eps) : (!pixel, !n) -> !pixel
  %scale = lamella.map "rsqrt"(%sum) : (!pixel) -> !pixel
  %n = lamella.map "mul"(%scale, %d) : (!pixel, !x) -> !x
  %y = lamella.map "add"(%n, %x) : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @variance_over_other_axes(
// CHECK-NOT: lamella.layer_norm
// CHECK: return
func.func @variance_over_other_axes(%x: !x) -> !x {
  %eps = lamella.constant dense<0.25> : !n
  %mean = lamella.reduce mean %x axes [2] : (!x) -> tensor<2x6x1x4xf32>
  %d = lamella.map "sub"(%x, %mean) : (!x, tensor<2x6x1x4xf32>) -> !x
  %squares = lamella.map "square"(%d) : (!x) -> !x
  %variance = lamella.reduce mean %squares axes [1] : (!x) -> !pixel
  %sum = lamella.map "add"(%variance, %eps) : (!pixel, !n) -> !pixel
  %root = lamella.map "sqrt"(%sum) : (!pixel) -> !pixel
  %y = lamella.map "div"(%d, %root) : (!x, !pixel) -> !x
  return %y : !x
}

// CHECK-LABEL: func @layer_norm_between_transposes(
// CHECK-NEXT: %[[W:.*]] = lamella.reshape %arg1 to [1, 6, 1, 1]
// CHECK-NEXT: %[[Y:.*]] = lamella.layer_norm %arg0 weight %[[W]] axes [1]
// CHECK-NEXT: return %[[Y]]
func.func @layer_norm_between_transposes(%x: !x, %w: tensor<6xf32>) -> !x {
  %t = lamella.transpose %x perm [0, 2, 3, 1] : (!x) -> !last
  %n = lamella.layer_norm %t weight %w axes [3] eps 1.0e-6 : (!last, tensor<6xf32>) -> !last
  %y = lamella.transpose %n perm [0, 3, 1, 2] : (!last) -> !x
  return %y : !x
}

// The second transpose swaps height and width as well.
// CHECK-LABEL: func @transposes_that_do_not_cancel(
// CHECK: lamella.layer_norm {{.*}} axes [3]
func.func @transposes_that_do_not_cancel(%x: !x) -> !x {
  %t = lamella.transpose %x perm [0, 2, 3, 1] : (!x) -> !last
  %n = lamella.layer_norm %t axes [3] eps 1.0e-6 : (!last) -> !last
  %y = lamella.transpose %n perm [0, 3, 2, 1] : (!last) -> !x
  return %y : !x
}
