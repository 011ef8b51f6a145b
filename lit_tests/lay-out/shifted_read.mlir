// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// Results do not share a kernel where one reads the other at another place.
!a = tensor<8xf64>
func.func @f(%x: !a) -> (!a, !a) {
  %e = "tfc.exp"(%x) : (!a) -> !a
  %r = "tfc.reverse"(%e) {axes = array<i64: 0>} : (!a) -> !a
  %s = "tfc.add"(%r, %x) : (!a, !a) -> !a
  return %e, %s : !a, !a
}
// CHECK: kernel 0 {{.*}} writes [[E:%[0-9]+]]
// CHECK: kernel 1 {{.*}} reads [[E]], %0
