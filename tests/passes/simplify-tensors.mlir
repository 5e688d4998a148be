// RUN: lamella-opt --lamella-simplify %s | FileCheck %s

!x = tensor<2x3x4xf32>
!t = tensor<4x2x3xf32>
!n = tensor<f32>

// CHECK-LABEL: func @repeated_and_dead(
// CHECK-NEXT: %[[E:.*]] = lamella.map "exp"
// CHECK-NEXT: lamella.map "add"(%[[E]], %[[E]])
// CHECK-NEXT: return
func.func @repeated_and_dead(%x: !x) -> !x {
  %0 = lamella.map "exp"(%x) : (!x) -> !x
  %1 = lamella.map "exp"(%x) : (!x) -> !x
  %2 = lamella.map "log"(%1) : (!x) -> !x
  %3 = lamella.map "add"(%0, %1) : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @only_the_cast_is_kept(
// CHECK-NEXT: %[[Y:.*]] = lamella.cast %arg0
// CHECK-NEXT: return %[[Y]]
func.func @only_the_cast_is_kept(%x: !x) -> !x {
  %0 = lamella.reshape %x to [24] : (!x) -> tensor<24xf32>
  %1 = lamella.reshape %0 to [2, 3, 4] : (tensor<24xf32>) -> !x
  %2 = lamella.cast %1 : (!x) -> !x
  %3 = lamella.slice %2 axis 1 start 0 size 3 step 1 : (!x) -> !x
  %4 = lamella.concat %3 axis 0 : (!x) -> !x
  return %4 : !x
}

// CHECK-LABEL: func @transposes_join(
// CHECK-NEXT: lamella.transpose %arg0 perm [2, 1, 0]
// CHECK-NEXT: return
func.func @transposes_join(%x: !x) -> tensor<4x3x2xf32> {
  %0 = lamella.transpose %x perm [2, 0, 1] : (!x) -> !t
  %1 = lamella.transpose %0 perm [0, 2, 1] : (!t) -> tensor<4x3x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: func @transposes_sink_and_cancel(
// CHECK-NEXT: %[[S:.*]] = lamella.softmax %arg0 axes [2]
// CHECK-NEXT: %[[V:.*]] = lamella.reshape %arg1 to [1, 3, 1]
// CHECK-NEXT: %[[Y:.*]] = lamella.map "mul"(%[[S]], %[[V]])
// CHECK-NEXT: return %[[Y]]
func.func @transposes_sink_and_cancel(%x: !x, %v: tensor<3xf32>) -> !x {
  %0 = lamella.transpose %x perm [2, 0, 1] : (!x) -> !t
  %1 = lamella.softmax %0 axes [0] : (!t) -> !t
  %2 = lamella.map "mul"(%1, %v) : (!t, tensor<3xf32>) -> !t
  %3 = lamella.transpose %2 perm [1, 2, 0] : (!t) -> !x
  return %3 : !x
}

// CHECK-LABEL: func @sinking_would_need_another_transpose(
// CHECK-NEXT: %[[T:.*]] = lamella.transpose %arg0
// CHECK-NEXT: lamella.map "add"(%[[T]], %arg1)
func.func @sinking_would_need_another_transpose(%x: !x, %y: !t) -> !t {
  %0 = lamella.transpose %x perm [2, 0, 1] : (!x) -> !t
  %1 = lamella.map "add"(%0, %y) : (!t, !t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func @nested_concats(
// CHECK-NEXT: lamella.concat %arg1, %arg0, %arg1, %arg0 axis 0
// CHECK-NEXT: return
func.func @nested_concats(%a: tensor<1xf32>, %b: tensor<2xf32>) -> tensor<6xf32> {
  %0 = lamella.concat %a, %b axis 0 : (tensor<1xf32>, tensor<2xf32>) -> tensor<3xf32>
  %1 = lamella.concat %b, %0 axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %2 = lamella.concat %1, %a axis 0 : (tensor<5xf32>, tensor<1xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// CHECK-LABEL: func @cube(
// CHECK-NEXT: %[[S:.*]] = lamella.map "square"(%arg0)
// CHECK-NEXT: lamella.map "mul"(%[[S]], %arg0)
func.func @cube(%x: !x) -> !x {
  %n = lamella.constant dense<3.0> : !n
  %0 = lamella.map "pow"(%x, %n) : (!x, !n) -> !x
  return %0 : !x
}

// CHECK-LABEL: func @division(
// CHECK: %[[A:.*]] = lamella.map "div"(%arg0,
// CHECK: %[[B:.*]] = lamella.map "mul"(%[[A]],
// CHECK: %[[C:.*]] = lamella.map "floor"(%[[B]])
// CHECK: lamella.map "mul"(%[[C]],
func.func @division(%x: !x) -> !x {
  %three = lamella.constant dense<3.0> : !n
  %four = lamella.constant dense<4.0> : !n
  %0 = lamella.map "div"(%x, %three) : (!x, !n) -> !x
  %1 = lamella.map "div"(%0, %four) : (!x, !n) -> !x
  %2 = lamella.map "floor"(%1) : (!x) -> !x
  %3 = lamella.map "div"(%2, %three) : (!x, !n) -> !x
  return %3 : !x
}
