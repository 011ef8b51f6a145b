// RUN: tfc opt %s --simplify | FileCheck %s
// x + 0.0 changes -0.0, and x * 0.0 keeps NaN, so both stay.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %zero = "tfc.constant"() {value = dense<0.0> : tensor<f64>} : () -> tensor<f64>
  %a = "tfc.add"(%x, %zero) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %b = "tfc.mul"(%a, %zero) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %b : tensor<f64>
}
// CHECK: %[[A:[a-z0-9_]+]] = "tfc.add"(
// CHECK-NEXT: %[[B:[a-z0-9_]+]] = "tfc.mul"(%[[A]],
// CHECK-NEXT: return %[[B]]
