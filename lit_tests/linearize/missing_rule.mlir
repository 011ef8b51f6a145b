// RUN: not tfc opt %s --linearize 2>&1 | FileCheck %s
// An op without a rule is an error, never a zero.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.jvp"(%x, %x) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.MissingRuleError: tfc.jvp has no linearize rule
// CHECK-NEXT: missing_rule.mlir:8:
