// RUN: tfc opt %s --lay-out=cuda:sm_80 | FileCheck %s
// A long sum is one launch, with a workgroup for each multiprocessor and more.
!s = tensor<f64>
!big = tensor<1000000xf64>
func.func @f(%x: !big) -> !s {
  %s = "tfc.reduce_sum"(%x) {axes = array<i64: 0>} : (!big) -> !s
  return %s : !s
}
// CHECK: reduction serial (i0 < 1000000) tile 1024 workgroups 245
// CHECK-NOT: kernel
