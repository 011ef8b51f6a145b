// RUN: not tfc opt %s --transpose 2>&1 | FileCheck %s
// A nonlinear op has no transpose.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.NonLinearError: tfc.sin is not linear
// CHECK-NEXT: nonlinear_op.mlir:4:
