// RUN: tfc opt %s --shape-guards | FileCheck %s
// An equality removes a symbol from the rest of the function.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  "tfc.guard"() {holds = #tfc.relation<eq(n, 4)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  %s = "tfc.sin"(%x) : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>>
  return %s : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: "tfc.guard"()
// CHECK-NEXT: %[[R:[a-z0-9_]+]] = "tfc.reshape"(
// CHECK-NEXT: "tfc.sin"(%[[R]]) : (tensor<4xf64>)
