// RUN: tfc opt %s --fuse | FileCheck %s
// A cheap value with two users is computed by each.
!v = tensor<?xf64, #tfc.shape<n>>
!s = tensor<f64>
func.func @f(%x: !v) -> (!s, !s) {
  %e = "tfc.neg"(%x) : (!v) -> !v
  %sum = "tfc.reduce_sum"(%e) {axes = array<i64: 0>} : (!v) -> !s
  %max = "tfc.reduce_max"(%e) {axes = array<i64: 0>} : (!v) -> !s
  return %sum, %max : !s, !s
}
// CHECK: func @f
// CHECK-NEXT: = reduce(t0,
// CHECK-NEXT: where t0 = neg(%0)
// CHECK-NEXT: = reduce(t0,
// CHECK-NEXT: where t0 = neg(%0)
