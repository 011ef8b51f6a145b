// RUN: tfc opt %s --lower-to-stablehlo | FileCheck %s
// A guard is a shape assertion on sizes that are read from the arguments.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  "tfc.guard"() {holds = #tfc.relation<le(1, n)>, error = "ShapeError", message = "it is empty", hint = ""} : () -> ()
  return %x : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: stablehlo.get_dimension_size
// CHECK: %[[OK:[a-z0-9_]+]] = stablehlo.compare
// CHECK-NEXT: stablehlo.custom_call @shape_assertion(%[[OK]]) {error_message = "it is empty"
