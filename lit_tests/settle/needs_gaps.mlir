// RUN: tfc opt %s --settle | FileCheck %s
// The tangent goes on as it is, behind a check of the gaps.
func.func @f(%t: tensor<2xf64>, %gaps: tensor<2xf64>) -> tensor<2xf64> {
  %u = "tfc.needs_gaps"(%t, %gaps) {order = 1 : i64} : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  return %u : tensor<2xf64>
}
// CHECK: func.func @f(%[[T:[a-z0-9_]+]]: {{.*}}, %[[GAPS:[a-z0-9_]+]]: {{.*}})
// CHECK: "tfc.reduce_min"(%[[GAPS]])
// CHECK: "tfc.check"{{.*}}"LimitNeeded"
// CHECK-NEXT: return %[[T]]
