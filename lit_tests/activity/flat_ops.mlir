// RUN: tfc opt %s --activity | FileCheck %s
// Nothing flows through stop_gradient or floor.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %a = "tfc.stop_gradient"(%x) : (tensor<f64>) -> tensor<f64>
  %b = "tfc.floor"(%x) : (tensor<f64>) -> tensor<f64>
  %r = "tfc.add"(%a, %b) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: func.func @f
// CHECK-NOT: tfc.active
// CHECK: return
