// RUN: tfc opt %s --lay-out=cpu:x86-64-v4 | FileCheck %s
// The tile of a contraction fills the vector registers of its target.
!g = tensor<64x64xf64>
func.func @f(%x: !g, %y: !g) -> !g {
  %p = "tfc.dot"(%x, %y) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p : !g
}
// CHECK: contract batch 1 rows 64 columns 64 depth 64 tile 8x24
