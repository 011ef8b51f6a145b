// RUN: tfc opt %s --mask-unchosen --dce | FileCheck %s
// A finite literal factor needs no second select.
func.func @f(%x: tensor<f64>, %c: tensor<i1>) -> tensor<f64> {
  %zero = "tfc.constant"() {value = dense<0.0> : tensor<f64>} : () -> tensor<f64>
  %t = "tfc.select"(%c, %x, %zero) : (tensor<i1>, tensor<f64>, tensor<f64>) -> tensor<f64>
  %two = "tfc.constant"() {value = dense<2.0> : tensor<f64>} : () -> tensor<f64>
  %u = "tfc.mul"(%t, %two) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %u : tensor<f64>
}
// CHECK: %[[U:[a-z0-9_]+]] = "tfc.mul"(
// CHECK-NEXT: return %[[U]]
