// RUN: tfc opt %s --lay-out=cuda:sm_80 | FileCheck %s
// No thread of a GPU adds more than 2,048 values.
!s = tensor<f64>
!big = tensor<1000000xf64>
func.func @f(%x: !big) -> !s {
  %s = "tfc.reduce_sum"(%x) {axes = array<i64: 0>} : (!big) -> !s
  return %s : !s
}
// CHECK: reduction serial (i0 < 1000000) in 489 chunks threads 489
