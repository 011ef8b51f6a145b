// RUN: tfc opt %s --shape-guards | FileCheck %s
// A guard that an earlier one implies is removed.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  "tfc.guard"() {holds = #tfc.relation<le(3, n)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  "tfc.guard"() {holds = #tfc.relation<le(1, n)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  return %x : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: "tfc.guard"(){{.*}}le(3, n)
// CHECK-NEXT: return %[[X]]
