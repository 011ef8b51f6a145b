// RUN: not tfc opt %s --lower-to-stablehlo 2>&1 | FileCheck %s
// An op that a pass should have removed is refused.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.jvp"(%x, %x) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.CompileError: {{.*}}tfc.jvp
// CHECK-NEXT: request.mlir:8:
