// RUN: tfc opt %s --differentiate --dce | FileCheck %s
// A vjp request becomes ordinary ops. A cotangent of 0 may meet an infinity, so a NaN asks for the careful form.
func.func private @g(%x: tensor<f64>) -> tensor<f64> {
  %s = "tfc.sin"(%x) : (tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
func.func @f(%x: tensor<f64>, %ct: tensor<f64>) -> tensor<f64> {
  %r = "tfc.vjp"(%x, %ct) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[CT:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[COS:[a-z0-9_]+]] = "tfc.cos"(%[[X]])
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.mul"(%[[CT]], %[[COS]])
// CHECK-NEXT: %[[CHECKED:[a-z0-9_]+]] = "tfc.needs_numbers"(%[[DX]])
// CHECK-NEXT: return %[[CHECKED]]
