// RUN: not tfc opt %s 2>&1 | FileCheck %s
// An op must be in the dialect.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.sine"(%x) : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.sine is not an op of the tfc dialect
// CHECK-NEXT: unknown_op.mlir:4:
