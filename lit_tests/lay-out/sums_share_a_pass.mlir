// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// Two sums of a costly value share its kernel, and the value is never stored.
!s = tensor<f64>
!a = tensor<64xf64>
func.func @f(%x: !a) -> (!s, !s) {
  %e = "tfc.exp"(%x) : (!a) -> !a
  %total = "tfc.reduce_sum"(%e) {axes = array<i64: 0>} : (!a) -> !s
  %weighted = "tfc.mul"(%e, %x) : (!a, !a) -> !a
  %moment = "tfc.reduce_sum"(%weighted) {axes = array<i64: 0>} : (!a) -> !s
  return %total, %moment : !s, !s
}
// CHECK-NOT: workspace
// CHECK: kernel 0 {{.*}} reads %0 writes %1, %2
// CHECK-NOT: kernel
