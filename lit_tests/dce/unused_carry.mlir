// RUN: tfc opt %s --dce | FileCheck %s
// A carried value that only feeds itself leaves the loop.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> tensor<f64> {
  %a, %b = "tfc.scan"(%x, %y) ({
  ^bb0(%u: tensor<f64>, %v: tensor<f64>):
    %used = "tfc.sin"(%u) : (tensor<f64>) -> tensor<f64>
    %unused = "tfc.mul"(%u, %v) : (tensor<f64>, tensor<f64>) -> tensor<f64>
    "tfc.yield"(%used, %unused) : (tensor<f64>, tensor<f64>) -> ()
  }) {fixed = 0, carried = 2, steps = #tfc.dim<5>, reverse = false, varying = #tfc.shape<>, tabled = #tfc.shape<>,
      shapes = #tfc.shapes<[], []>, binds = #tfc.shape<>} : (tensor<f64>, tensor<f64>) -> (tensor<f64>, tensor<f64>)
  return %a : tensor<f64>
}
// CHECK:     tfc.sin
// CHECK-NOT: tfc.mul
// CHECK:     carried = 1
