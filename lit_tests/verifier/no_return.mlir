// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A function ends with a return.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: @f does not end with a return
// CHECK-NEXT: no_return.mlir:3:
