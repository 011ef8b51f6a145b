// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A callee must exist.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.call"(%x) {callee = @g} : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.call: callee = @g is not a valid Callee
// CHECK-NEXT: missing_callee.mlir:4:
