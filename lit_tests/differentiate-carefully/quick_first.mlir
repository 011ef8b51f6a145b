// RUN: tfc opt %s --differentiate-carefully --expand | FileCheck %s
// The quick form runs first, and a NaN branches to the form with masks.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sqrt"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>, %t: tensor<f64>) -> tensor<f64> {
  %r = "tfc.jvp"(%x, %t) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: "tfc.sqrt"
// CHECK-NOT: "tfc.needs_numbers"
// CHECK: "tfc.switch"
// CHECK: "tfc.sqrt"
// CHECK: "tfc.select"
