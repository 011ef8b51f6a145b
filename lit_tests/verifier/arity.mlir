// RUN: not tfc opt %s 2>&1 | FileCheck %s
// An op takes the operands of its type rule.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.add"(%x) : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.add cannot take 1 operands
// CHECK-NEXT: arity.mlir:4:
