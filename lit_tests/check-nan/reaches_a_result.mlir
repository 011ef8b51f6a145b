// RUN: tfc opt %s --check-nan | FileCheck %s
// A new NaN gets an origin, which moves with its element. The host is called only if one reaches the result.
func.func @f(%x: tensor<3xf64>) -> tensor<3xf64> {
  %y = "tfc.log"(%x) : (tensor<3xf64>) -> tensor<3xf64>
  %z = "tfc.reverse"(%y) {axes = array<i64: 0>} : (tensor<3xf64>) -> tensor<3xf64>
  return %z : tensor<3xf64>
}
// CHECK: %[[Y:[0-9]+]] = "tfc.log"(
// CHECK: %[[IS_NAN:[0-9]+]] = "tfc.ne"(%[[Y]], %[[Y]])
// CHECK: %[[ORIGIN:[0-9]+]] = "tfc.select"(%[[IS_NAN]],
// CHECK: %[[Z:[0-9]+]] = "tfc.reverse"(%[[Y]])
// CHECK: %[[MOVED:[0-9]+]] = "tfc.reverse"(%[[ORIGIN]])
// CHECK: "tfc.reduce_min"(%[[MOVED]])
// CHECK: "tfc.switch"(
// CHECK: "tfc.blame"({{.*}}which reached a result{{.*}}log{{.*}}reaches_a_result.mlir\22, 4
// CHECK: return %[[Z]]
