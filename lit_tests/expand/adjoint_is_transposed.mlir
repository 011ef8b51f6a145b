// RUN: tfc opt %s --expand | FileCheck %s
// In forward mode, a map that is known only by its backward rule becomes the transpose of that rule.
func.func @f(%t: tensor<3xf64>) -> tensor<f64> {
  %u = "tfc.adjoint"(%t) ({
  ^bb0(%ct: tensor<f64>):
    %spread = "tfc.broadcast"(%ct) {shape = #tfc.shape<3>, axes = array<i64>} : (tensor<f64>) -> tensor<3xf64>
    "tfc.yield"(%spread) : (tensor<3xf64>) -> ()
  }) {fixed = 0} : (tensor<3xf64>) -> tensor<f64>
  return %u : tensor<f64>
}
// CHECK:      func.func @f(%[[T:.+]]: tensor<3xf64>)
// CHECK-NEXT: %[[U:.+]] = "tfc.reduce_sum"(%[[T]])
// CHECK-NEXT: return %[[U]]
