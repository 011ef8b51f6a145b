// RUN: not tfc opt %s --differentiate 2>&1 | FileCheck %s
// The error of a request points into its callee.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.linear_transpose"(%x) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.NonLinearError: tfc.sin is not linear
// CHECK-NEXT: nonlinear.mlir:4:
