// RUN: tfc opt %s --emit=cpu:x86-64-v3 | FileCheck %s
// A guard comes before any memory is taken.
!v = tensor<?xf64, #tfc.shape<n>>
func.func @f(%x: !v) -> !v {
  %s = "tfc.sin"(%x) : (!v) -> !v
  "tfc.guard"() {holds = #tfc.relation<le(4, n)>, error = "ShapeError", message = "too short", hint = ""} : () -> ()
  return %s : !v
}
// CHECK: util.func public @"f"
// CHECK-NOT: stream.resource.alloc
// CHECK: cf.assert {{.*}}too short
// CHECK: stream.resource.alloc
