// RUN: tfc opt %s --fold --dce | FileCheck %s
// A chain of ops on constants becomes one constant.
func.func @f() -> tensor<f64> {
  %a = "tfc.constant"() {value = dense<3.0> : tensor<f64>} : () -> tensor<f64>
  %b = "tfc.mul"(%a, %a) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %c = "tfc.sub"(%b, %a) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %c : tensor<f64>
}
// CHECK: func.func @f
// CHECK-NEXT: %[[C:[a-z0-9_]+]] = "tfc.constant"() {value = dense<6.000000e+00>
// CHECK-NEXT: return %[[C]]
