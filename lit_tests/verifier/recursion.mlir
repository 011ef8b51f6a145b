// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A function cannot call itself.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.call"(%x) {callee = @f} : (tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: @f calls itself
// CHECK-NEXT: recursion.mlir:3:
