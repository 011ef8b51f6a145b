// RUN: not tfc opt %s 2>&1 | FileCheck %s
// An op whose sizes can never fit is refused.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.reshape"(%x) {shape = #tfc.shape<4>} : (tensor<f64>) -> tensor<4xf64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.reshape needs 1 == 4, which never holds
// CHECK-NEXT: impossible_reshape.mlir:4:
