// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// On the CPU, a factorisation is a kernel, and calls no host.
!g = tensor<64x64xf64>
func.func @f(%x: !g) -> !g {
  %l = "tfc.cholesky"(%x) : (!g) -> !g
  return %l : !g
}
// CHECK-NOT: call host
// CHECK: LAPACK cholesky of f64[64, 64]
// CHECK-NOT: call host
