// RUN: tfc opt %s --linearize --dce | FileCheck %s
// The tangent of exp reuses its result.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %e = "tfc.exp"(%x) : (tensor<f64>) -> tensor<f64>
  return %e : tensor<f64>
}
// CHECK: func.func @f_jvp(%[[X:[a-z0-9_]+]]: {{.*}}, %[[DX:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[E:[a-z0-9_]+]] = "tfc.exp"(%[[X]])
// CHECK-NEXT: %[[DE:[a-z0-9_]+]] = "tfc.mul"(%[[DX]], %[[E]])
// CHECK-NEXT: return %[[DE]]
