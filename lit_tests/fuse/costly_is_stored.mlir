// RUN: tfc opt %s --fuse | FileCheck %s
// A costly value with two users is stored.
!v = tensor<?xf64, #tfc.shape<n>>
!s = tensor<f64>
func.func @f(%x: !v) -> (!s, !s) {
  %e = "tfc.exp"(%x) : (!v) -> !v
  %sum = "tfc.reduce_sum"(%e) {axes = array<i64: 0>} : (!v) -> !s
  %max = "tfc.reduce_max"(%e) {axes = array<i64: 0>} : (!v) -> !s
  return %sum, %max : !s, !s
}
// CHECK: [[E:%[0-9]+]]: f64[n] = exp(%0)
// CHECK-NEXT: = reduce([[E]],
// CHECK-NEXT: = reduce([[E]],
