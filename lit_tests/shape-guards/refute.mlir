// RUN: not tfc opt %s --shape-guards 2>&1 | FileCheck %s
// A guard that contradicts an earlier one raises its own error.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %y: tensor<?xf64, #tfc.shape<m>>) -> tensor<?xf64, #tfc.shape<n>> {
  "tfc.guard"() {holds = #tfc.relation<eq(n, m)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  "tfc.guard"() {holds = #tfc.relation<eq(n, m + 1)>, error = "ShapeError", message = "one more row is needed", hint = ""} : () -> ()
  return %x : tensor<?xf64, #tfc.shape<n>>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.ShapeError: one more row is needed
// CHECK-NEXT: refute.mlir:5:
