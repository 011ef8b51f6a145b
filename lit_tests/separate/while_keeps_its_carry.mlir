// RUN: tfc opt %s --separate=wrt=1 --dce | FileCheck %s
// The primal loop saves only its carry, and binds the number of steps. The linear scan computes the cosine again.
func.func @f(%x: tensor<f64>, %dx: tensor<f64>) -> tensor<f64> {
  %y, %dy = "tfc.while"(%x, %dx) ({
  ^bb0(%v: tensor<f64>, %dv: tensor<f64>):
    %next = "tfc.sin"(%v) : (tensor<f64>) -> tensor<f64>
    %slope = "tfc.cos"(%v) : (tensor<f64>) -> tensor<f64>
    %dnext = "tfc.mul"(%dv, %slope) : (tensor<f64>, tensor<f64>) -> tensor<f64>
    "tfc.yield"(%next, %dnext) : (tensor<f64>, tensor<f64>) -> ()
  }, {
  ^bb0(%v: tensor<f64>, %dv: tensor<f64>):
    %end = "tfc.constant"() {value = dense<0.1> : tensor<f64>} : () -> tensor<f64>
    %holds = "tfc.lt"(%end, %v) : (tensor<f64>, tensor<f64>) -> tensor<i1>
    "tfc.yield"(%holds) : (tensor<i1>) -> ()
  }) {fixed = 0, carried = 2, steps = #tfc.dim<k>, reverse = false, varying = #tfc.shape<>, tabled = #tfc.shape<>,
      shapes = #tfc.shapes<[], []>, binds = #tfc.shape<>} : (tensor<f64>, tensor<f64>) -> (tensor<f64>, tensor<f64>)
  return %dy : tensor<f64>
}
// CHECK:     func.func @f_separated(%[[X:.+]]: tensor<f64>, %[[DX:.+]]: tensor<f64>)
// CHECK:     "tfc.while"(%[[X]])
// CHECK-NOT: tfc.cos
// CHECK:     binds = #tfc.shape<k>
// CHECK:     "tfc.scan"(%[[DX]], %{{.+}})
// CHECK:     tfc.cos
// CHECK-NEXT: tfc.mul
// CHECK:     steps = #tfc.dim<k>
