// RUN: tfc opt %s --cse | FileCheck %s
// Constants are compared by their bits.
func.func @f() -> (tensor<f64>, tensor<f64>, tensor<f64>) {
  %a = "tfc.constant"() {value = dense<0.0> : tensor<f64>} : () -> tensor<f64>
  %b = "tfc.constant"() {value = dense<-0.0> : tensor<f64>} : () -> tensor<f64>
  %c = "tfc.constant"() {value = dense<0.0> : tensor<f64>} : () -> tensor<f64>
  return %a, %b, %c : tensor<f64>, tensor<f64>, tensor<f64>
}
// CHECK: %[[A:[a-z0-9_]+]] = "tfc.constant"() {value = dense<0.0
// CHECK-NEXT: %[[B:[a-z0-9_]+]] = "tfc.constant"() {value = dense<-0.0
// CHECK-NEXT: return %[[A]], %[[B]], %[[A]]
