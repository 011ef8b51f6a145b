// RUN: tfc opt %s --plan-memory=cpu:x86-64-v3 | FileCheck %s
// Each result has an allocation of its own, so that it keeps no other alive.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %y: !k) -> (!v, !k) {
  %s = "tfc.sin"(%x) : (!v) -> !v
  %t = "tfc.sin"(%y) : (!k) -> !k
  return %s, %t : !v, !k
}
// CHECK: allocate [[S:%[0-9]+]]: f64[n]
// CHECK-NEXT: allocate [[T:%[0-9]+]]: f64[k]
// CHECK: return [[S]], [[T]]
