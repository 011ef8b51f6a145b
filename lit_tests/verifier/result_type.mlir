// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A result has the type that the rule gives.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.sin"(%x) : (tensor<f64>) -> tensor<4xf64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.sin gives (f64[]), not (f64[4])
// CHECK-NEXT: result_type.mlir:4:
