// RUN: tfc opt %s --smooth-kinks | FileCheck %s
// The square of a norm keeps its value, and takes the derivatives of the sum of squares.
func.func @f(%x: tensor<3xf64>, %n: tensor<f64>) -> tensor<f64> {
  %r = "tfc.norm"(%x, %n) {axes = array<i64: 0>, order = dense<2.0> : tensor<f64>} : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
  %y = "tfc.mul"(%r, %r) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[N:[a-z0-9_]+]]:
// CHECK: %[[Y:[a-z0-9_]+]] = "tfc.mul"(%[[R:[a-z0-9_]+]], %[[R]])
// CHECK: %[[SQUARES:[a-z0-9_]+]] = "tfc.mul"(%[[X]], %[[X]])
// CHECK: %[[SUM:[a-z0-9_]+]] = "tfc.reduce_sum"(%[[SQUARES]])
// CHECK: %[[S:[a-z0-9_]+]] = "tfc.div"(%[[SUM]], %[[N]])
// CHECK: %[[FIXED:[a-z0-9_]+]] = "tfc.stop_gradient"(%[[S]])
// CHECK: %[[ZERO:[a-z0-9_]+]] = "tfc.sub"(%[[FIXED]], %[[S]])
// CHECK: %[[VALUE:[a-z0-9_]+]] = "tfc.stop_gradient"(%[[Y]])
// CHECK: %[[BOTH:[a-z0-9_]+]] = "tfc.sub"(%[[VALUE]], %[[ZERO]])
// CHECK: %[[Z:[a-z0-9_]+]] = "tfc.select"(%{{[a-z0-9_]+}}, %[[BOTH]], %[[Y]])
// CHECK-NEXT: return %[[Z]]
