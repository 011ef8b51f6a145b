// RUN: tfc opt %s --fuse | FileCheck %s
// A chain of elementwise ops and its sum are one group.
!v = tensor<?xf64, #tfc.shape<n>>
!s = tensor<f64>
func.func @f(%x: !v) -> !s {
  %e = "tfc.exp"(%x) : (!v) -> !v
  %p = "tfc.mul"(%e, %x) : (!v, !v) -> !v
  %s = "tfc.reduce_sum"(%p) {axes = array<i64: 0>} : (!v) -> !s
  return %s : !s
}
// CHECK: func @f
// CHECK-NEXT: f64[] = reduce(t1,
// CHECK-NEXT: where t1 = mul(t0, %0)
// CHECK-NEXT: where t0 = exp(%0)
// CHECK-NEXT: return
