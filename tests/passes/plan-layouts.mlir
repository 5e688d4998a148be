// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=haswell %s | FileCheck %s -DLAYOUT=nChw8c
// RUN: lamella-opt --lamella-fuse --lamella-plan=cpu=skylake-avx512 %s | FileCheck %s -DLAYOUT=nChw16c

!x = tensor<1x128x28x28xf32>
!w = tensor<128x128x3x3xf32>

// The first result has two readers, so it is stored whatever the planner joins.
// CHECK-LABEL: func @blocked_between_convs(
// CHECK-NEXT: lamella.kernel{{.*}} -> tensor<1x128x28x28xf32, #lamella.layout<[[LAYOUT]]>>
// CHECK: return {{.*}} : tensor<1x128x28x28xf32>, tensor<1x128x28x28xf32>
func.func @blocked_between_convs(%x: !x, %u: !w, %v: !w, %w: !w) -> (!x, !x) {
  %0 = lamella.conv %x weight %u stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] : (!x, !w) -> !x
  %1 = lamella.conv %0 weight %v stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] : (!x, !w) -> !x
  %2 = lamella.conv %0 weight %w stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1] : (!x, !w) -> !x
  return %1, %2 : !x, !x
}

// CHECK-LABEL: func @no_reorder_where_none_pays(
// CHECK-NOT: {{lamella.layout|lamella.reorder}}
// CHECK: return
func.func @no_reorder_where_none_pays(%x: !x, %y: !x) -> (!x, !x) {
  %0 = lamella.map "add"(%x, %y) : (!x, !x) -> !x
  %1 = lamella.map "relu"(%0) : (!x) -> !x
  %2 = lamella.map "neg"(%0) : (!x) -> !x
  return %1, %2 : !x, !x
}
