// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A transpose moves no data: the contraction reads the argument as it lies.
!g = tensor<64x64xf64>
func.func @f(%x: !g, %y: !g) -> !g {
  %t = "tfc.transpose"(%x) {permutation = array<i64: 1, 0>} : (!g) -> !g
  %p = "tfc.dot"(%t, %y) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p : !g
}
// CHECK: kernel 0 {{.*}} reads %2, {{%[01], %[01]}} writes
// CHECK-NEXT: contract
// CHECK-NOT: kernel
