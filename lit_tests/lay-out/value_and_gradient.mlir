// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A value and its gradient share one kernel.
!s = tensor<f64>
!a = tensor<8xf64>
func.func @f(%x: !a) -> (!s, !a) {
  %sin = "tfc.sin"(%x) : (!a) -> !a
  %value = "tfc.reduce_sum"(%sin) {axes = array<i64: 0>} : (!a) -> !s
  %gradient = "tfc.cos"(%x) : (!a) -> !a
  return %value, %gradient : !s, !a
}
// CHECK: kernel 0 {{.*}} reads %0 writes [[GRADIENT:%[0-9]+]], [[VALUE:%[0-9]+]]
// CHECK-NOT: kernel
// CHECK: return [[VALUE]], [[GRADIENT]]
