// RUN: tfc opt %s --differentiate --dce | FileCheck %s
// A request inside a callee is answered first.
func.func private @h(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %one = "tfc.constant"() {value = dense<1.0> : tensor<f64>} : () -> tensor<f64>
  %r = "tfc.jvp"(%x, %one) {callee = @h, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
func.func @f(%x: tensor<f64>, %ct: tensor<f64>) -> tensor<f64> {
  %r = "tfc.vjp"(%x, %ct) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[CT:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[SIN:[a-z0-9_]+]] = "tfc.sin"(%[[X]])
// CHECK-NEXT: %[[NEG:[a-z0-9_]+]] = "tfc.neg"(%[[SIN]])
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.mul"(%[[CT]], %[[NEG]])
// CHECK-NEXT: "tfc.needs_numbers"(%[[DX]])
