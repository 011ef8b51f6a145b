// RUN: tfc opt %s --lay-out=cuda:sm_80 | FileCheck %s
// On a GPU, the kernel of a reduction goes on with what is computed from each result.
!m = tensor<?x?xf64, #tfc.shape<n, m>>
!v = tensor<?xf64, #tfc.shape<n>>
func.func @f(%x: !m) -> !v {
  %s = "tfc.reduce_sum"(%x) {axes = array<i64: 1>} : (!m) -> !v
  %r = "tfc.sin"(%s) : (!v) -> !v
  return %r : !v
}
// CHECK: reduction parallel (i0 < n) serial (i1 < m)
// CHECK: then for each result
// CHECK-NEXT: sin(
// CHECK-NOT: kernel
