// RUN: not tfc opt %s --transpose 2>&1 | FileCheck %s
// A result that is a constant other than zero is not linear.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %one = "tfc.constant"() {value = dense<1.0> : tensor<f64>} : () -> tensor<f64>
  return %one : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.NonLinearError: a result does not depend on the linear arguments
// CHECK-NEXT: constant_result.mlir:4:
