// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A nest that reads across its rows moves squares, and turns each before its body runs on vectors.
!m = tensor<?x?xf64, #tfc.shape<n, m>>
!t = tensor<?x?xf64, #tfc.shape<m, n>>
func.func @f(%x: !m, %y: !t) -> !t {
  %t = "tfc.transpose"(%x) {permutation = array<i64: 1, 0>} : (!m) -> !t
  %r = "tfc.add"(%t, %y) : (!t, !t) -> !t
  return %r : !t
}
// CHECK: parallel (i0 < m, i1 < n) tile 4096, 64 wide, turns 1 vector i1
