// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// Threads share a long sum, and a second kernel adds their parts.
!s = tensor<f64>
!big = tensor<1000000xf64>
func.func @f(%x: !big) -> !s {
  %s = "tfc.reduce_sum"(%x) {axes = array<i64: 0>} : (!big) -> !s
  return %s : !s
}
// CHECK: kernel 0 {{.*}} writes [[PARTS:%[0-9]+]]
// CHECK-NEXT: serial (i0 < 1000000) in 8 chunks
// CHECK-NEXT: [[PARTS]][chunk] add= %0[i0]
// CHECK: kernel 1 {{.*}} reads [[PARTS]]
// CHECK-NEXT: serial (i0 < 8)
