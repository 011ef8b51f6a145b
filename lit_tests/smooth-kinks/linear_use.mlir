// RUN: tfc opt %s --smooth-kinks | FileCheck %s
// The chain rule loses nothing of what is linear in a magnitude.
func.func @f(%x: tensor<f64>, %w: tensor<f64>) -> tensor<f64> {
  %r = "tfc.abs"(%x) : (tensor<f64>) -> tensor<f64>
  %y = "tfc.mul"(%r, %w) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}
// CHECK: func.func @f
// CHECK-NEXT: "tfc.abs"
// CHECK-NEXT: "tfc.mul"
// CHECK-NEXT: return
