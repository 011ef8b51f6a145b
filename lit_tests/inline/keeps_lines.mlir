// RUN: tfc opt %s --inline --dce --locations | FileCheck %s
// An inlined op keeps the line that it had in its callee.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %a = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  return %a : tensor<f64>
}
// CHECK: func.func @f(
// CHECK-NEXT: "tfc.sin"({{.*}}keeps_lines.mlir":4:
