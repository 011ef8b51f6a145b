// RUN: tfc opt %s --shape-guards | FileCheck %s
// A guard that always holds is removed.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  "tfc.guard"() {holds = #tfc.relation<le(floordiv(n, 2), n)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  return %x : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: return %[[X]]
