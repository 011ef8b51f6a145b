// RUN: not tfc opt %s 2>&1 | FileCheck %s
// Elementwise ops never broadcast.
func.func @f(%x: tensor<f64>, %y: tensor<4xf64>) -> tensor<f64> {
  %r = "tfc.add"(%x, %y) : (tensor<f64>, tensor<4xf64>) -> tensor<4xf64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: add: the shapes of f64[] and f64[4] differ
// CHECK-NEXT: operand_types.mlir:4:
