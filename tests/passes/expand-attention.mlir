// RUN: lamella-opt --lamella-expand %s | FileCheck %s

// Two heads, five queries and seven keys.
!q = tensor<2x5x4xf32>
!k = tensor<2x4x7xf32>
!v = tensor<2x7x3xf32>
!scores = tensor<2x5x7xf32>
!y = tensor<2x5x3xf32>

// Nothing stands between the three stages, so the planner can join them.
// CHECK-LABEL: func @heads_become_groups(
// CHECK: %[[SCORES:.*]] = lamella.conv {{.*}} groups 2 {{.*}} -> tensor<1x14x5xf32>
// CHECK: %[[WEIGHTS:.*]] = lamella.softmax %[[SCORES]] axes [1] groups 2
// CHECK: lamella.conv %[[WEIGHTS]] {{.*}} groups 2 {{.*}} -> tensor<1x6x5xf32>
func.func @heads_become_groups(%q: !q, %k: !k, %v: !v) -> !y {
  %0 = lamella.matmul %q, %k : (!q, !k) -> !scores
  %1 = lamella.softmax %0 axes [2] : (!scores) -> !scores
  %2 = lamella.matmul %1, %v : (!scores, !v) -> !y
  return %2 : !y
}

// A mask on the keys is not repeated for each query.
// CHECK-LABEL: func @mask(
// CHECK: %[[SCORES:.*]] = lamella.conv
// CHECK: %[[MASKED:.*]] = lamella.map "add"(%[[SCORES]], %{{.*}}) : (tensor<1x14x5xf32>, tensor<1x14x1xf32>)
// CHECK: lamella.softmax %[[MASKED]] axes [1] groups 2
func.func @mask(%q: !q, %k: !k, %v: !v, %mask: tensor<7xf32>) -> !y {
  %0 = lamella.matmul %q, %k : (!q, !k) -> !scores
  %1 = lamella.map "add"(%0, %mask) : (!scores, tensor<7xf32>) -> !scores
  %2 = lamella.softmax %1 axes [2] : (!scores) -> !scores
  %3 = lamella.matmul %2, %v : (!scores, !v) -> !y
  return %3 : !y
}

// CHECK-LABEL: func @weights_are_a_result(
// CHECK: lamella.softmax %{{.*}} axes [2] : (tensor<2x5x7xf32>)
func.func @weights_are_a_result(%q: !q, %k: !k, %v: !v) -> (!y, !scores) {
  %0 = lamella.matmul %q, %k : (!q, !k) -> !scores
  %1 = lamella.softmax %0 axes [2] : (!scores) -> !scores
  %2 = lamella.matmul %1, %v : (!scores, !v) -> !y
  return %2, %1 : !y, !scores
}

// CHECK-LABEL: func @softmax_over_queries(
// CHECK: lamella.softmax %{{.*}} axes [1] : (tensor<2x5x7xf32>)
func.func @softmax_over_queries(%q: !q, %k: !k, %v: !v) -> !y {
  %0 = lamella.matmul %q, %k : (!q, !k) -> !scores
  %1 = lamella.softmax %0 axes [1] : (!scores) -> !scores
  %2 = lamella.matmul %1, %v : (!scores, !v) -> !y
  return %2 : !y
}
