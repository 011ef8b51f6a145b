// RUN: tfc opt %s --select-small-branches | FileCheck %s
// A few ops on scalars are computed on both ways. A costly op keeps its branch.
func.func @small(%i: tensor<i64>, %x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.switch"(%i, %x) ({
  ^bb0(%a: tensor<f64>):
    "tfc.yield"(%a) : (tensor<f64>) -> ()
  }, {
  ^bb0(%a: tensor<f64>):
    %n = "tfc.neg"(%a) : (tensor<f64>) -> tensor<f64>
    "tfc.yield"(%n) : (tensor<f64>) -> ()
  }) {shapes = #tfc.shapes<[]>, binds = #tfc.shape<>} : (tensor<i64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-LABEL: @small
// CHECK-NOT: "tfc.switch"
// CHECK: %[[SECOND:.*]] = "tfc.lt"(%{{.*}}, %arg0)
// CHECK: %[[NEGATED:.*]] = "tfc.neg"(%arg1)
// CHECK: "tfc.select"(%[[SECOND]], %[[NEGATED]], %arg1)

func.func @costly(%i: tensor<i64>, %x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.switch"(%i, %x) ({
  ^bb0(%a: tensor<f64>):
    "tfc.yield"(%a) : (tensor<f64>) -> ()
  }, {
  ^bb0(%a: tensor<f64>):
    %n = "tfc.exp"(%a) : (tensor<f64>) -> tensor<f64>
    "tfc.yield"(%n) : (tensor<f64>) -> ()
  }) {shapes = #tfc.shapes<[]>, binds = #tfc.shape<>} : (tensor<i64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK-LABEL: @costly
// CHECK: "tfc.switch"
