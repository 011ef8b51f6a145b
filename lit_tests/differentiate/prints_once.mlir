// RUN: tfc opt %s --differentiate --dce | FileCheck %s
// The call prints, and the derivative does not.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  "tfc.print"(%x) {template = "{0}"} : (tensor<f64>) -> ()
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>, %ct: tensor<f64>) -> tensor<f64> {
  %y = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  %r = "tfc.vjp"(%x, %ct) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: "tfc.print"(
// CHECK-NOT: "tfc.print"(
