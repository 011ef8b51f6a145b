// RUN: tfc opt %s --inline | FileCheck %s
// Calls inside a callee are inlined too.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %a = "tfc.call"(%x) {callee = @h} : (tensor<f64>) -> tensor<f64>
  %b = "tfc.call"(%a) {callee = @g} : (tensor<f64>) -> tensor<f64>
  return %b : tensor<f64>
}
func.func private @h(%x: tensor<f64>) -> tensor<f64> {
  %a = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  return %a : tensor<f64>
}
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: %[[A:[a-z0-9_]+]] = "tfc.sin"(%[[X]])
// CHECK-NEXT: %[[B:[a-z0-9_]+]] = "tfc.sin"(%[[A]])
// CHECK-NEXT: return %[[B]]
