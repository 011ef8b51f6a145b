// RUN: tfc opt %s --check-nan | FileCheck %s
// A NaN that is only compared reaches no result, so nothing is left of its origin.
func.func @f(%x: tensor<f64>) -> tensor<i1> {
  %y = "tfc.sqrt"(%x) : (tensor<f64>) -> tensor<f64>
  %is_less = "tfc.lt"(%y, %x) : (tensor<f64>, tensor<f64>) -> tensor<i1>
  return %is_less : tensor<i1>
}
// CHECK: func.func @f
// CHECK-NEXT: "tfc.sqrt"(
// CHECK-NEXT: "tfc.lt"(
// CHECK-NEXT: return
