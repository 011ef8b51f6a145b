// RUN: tfc opt %s --simplify --dce | FileCheck %s
// Exact identities leave nothing.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %one = "tfc.constant"() {value = dense<1.0> : tensor<f64>} : () -> tensor<f64>
  %zero = "tfc.constant"() {value = dense<-0.0> : tensor<f64>} : () -> tensor<f64>
  %a = "tfc.mul"(%one, %x) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %b = "tfc.add"(%a, %zero) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %c = "tfc.neg"(%b) : (tensor<f64>) -> tensor<f64>
  %d = "tfc.neg"(%c) : (tensor<f64>) -> tensor<f64>
  return %d : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: return %[[X]]
