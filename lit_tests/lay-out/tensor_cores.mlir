// RUN: tfc opt %s --lay-out=cuda:sm_80 | FileCheck %s
// RUN: tfc opt %s --lay-out=cuda:sm_75 | FileCheck %s --check-prefix=OLDER
// RUN: tfc opt %s --emit=cuda:sm_90 | FileCheck %s --check-prefix=HOPPER
// A large product of float64 takes large tiles where there are tensor cores for it.
!g = tensor<2048x2048xf64>
func.func @f(%x: !g, %y: !g) -> !g {
  %p = "tfc.dot"(%x, %y) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p : !g
}
// CHECK: contraction batch 1 m 2048 n 2048 k 2048 tile 128x128 on tensor cores
// CHECK-NOT: kernel
// OLDER: tile 64x64
// OLDER-NOT: tensor cores
// HOPPER: llvm.nvvm.mma.m16n8k4.row.col.f64
