// RUN: not tfc opt %s --transpose=wrt=1 2>&1 | FileCheck %s
// A division is not linear in its divisor.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> tensor<f64> {
  %q = "tfc.div"(%x, %y) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %q : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.NonLinearError: tfc.div is not linear in its operands [1]
// CHECK-NEXT: nonlinear_operand.mlir:4:
