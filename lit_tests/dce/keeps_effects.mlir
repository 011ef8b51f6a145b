// RUN: tfc opt %s --dce | FileCheck %s
// An unused call stays if its callee has a guard.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  "tfc.guard"() {holds = #tfc.relation<le(1, n)>, error = "ShapeError", message = "sizes differ", hint = ""} : () -> ()
  return %x : tensor<f64>
}
func.func @f(%x: tensor<f64>, %y: tensor<?xf64, #tfc.shape<n>>) -> tensor<f64> {
  %a = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK: "tfc.guard"(
// CHECK: func.func @f
// CHECK-NEXT: "tfc.call"(
