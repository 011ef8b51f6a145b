// RUN: tfc opt %s --dce | FileCheck %s
// A dead chain goes, with the private function that only it called.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %a = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  %b = "tfc.cos"(%a) : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: @g
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: return %[[X]]
