// RUN: not tfc opt %s 2>&1 | FileCheck %s
// An op needs all its attributes.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.reverse"(%x) : (tensor<f64>) -> tensor<f64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.reverse has the attributes ['axes'], not []
// CHECK-NEXT: missing_attribute.mlir:4:
