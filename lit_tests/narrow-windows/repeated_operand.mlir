// RUN: tfc opt %s --narrow-windows | FileCheck %s
// An array that a branch takes twice enters once, so that it has one cotangent.
func.func @f(%i: tensor<i64>, %a: tensor<9xf64>) -> tensor<9xf64> {
  %r = "tfc.switch"(%i, %a, %a) ({
  ^bb0(%x: tensor<9xf64>, %y: tensor<9xf64>):
    "tfc.yield"(%x) : (tensor<9xf64>) -> ()
  }, {
  ^bb0(%x: tensor<9xf64>, %y: tensor<9xf64>):
    %s = "tfc.sub"(%x, %y) : (tensor<9xf64>, tensor<9xf64>) -> tensor<9xf64>
    "tfc.yield"(%s) : (tensor<9xf64>) -> ()
  }) {shapes = #tfc.shapes<[9]>, binds = #tfc.shape<>} : (tensor<i64>, tensor<9xf64>, tensor<9xf64>) -> tensor<9xf64>
  return %r : tensor<9xf64>
}
// CHECK: "tfc.switch"(%{{[a-z0-9_]+}}, %{{[a-z0-9_]+}}) ({
// CHECK: "tfc.sub"(%[[X:[a-z0-9_]+]], %[[X]])
