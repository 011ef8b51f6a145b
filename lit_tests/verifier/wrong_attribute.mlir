// RUN: not tfc opt %s 2>&1 | FileCheck %s
// An attribute must be of its kind.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.reverse"(%x) {axes = "all"} : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.reverse: axes = "all" is not a valid Axes
// CHECK-NEXT: wrong_attribute.mlir:4:
