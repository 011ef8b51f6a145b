// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A syntax error has its line.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.sin"(%x : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: expected ')'
// CHECK-NEXT: syntax.mlir:4:
