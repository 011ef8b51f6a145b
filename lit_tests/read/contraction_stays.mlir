// RUN: tfc opt %s --read=cpu:x86-64-v3 | FileCheck %s
// A contraction stays one where the back end has a kernel for it.
!g = tensor<64x64xf64>
func.func @f(%x: !g, %y: !g) -> !g {
  %p = "tfc.dot"(%x, %y) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p : !g
}
// CHECK: = dot(%0, %1,
// CHECK-NEXT: return
