// RUN: tfc opt %s --transpose=wrt=0,1 --dce | FileCheck %s
// The rows that a linear scan takes become rows that its transpose gives, from the end.
func.func @f(%start: tensor<f64>, %rows: tensor<?xf64, #tfc.shape<n>>, %like: tensor<?xf64, #tfc.shape<n>>) -> tensor<f64> {
  %total = "tfc.scan"(%start, %rows) ({
  ^bb0(%carry: tensor<f64>, %row: tensor<f64>):
    %next = "tfc.sub"(%row, %carry) : (tensor<f64>, tensor<f64>) -> tensor<f64>
    "tfc.yield"(%next) : (tensor<f64>) -> ()
  }) {fixed = 0, carried = 1, steps = #tfc.dim<n>, reverse = false, varying = #tfc.shape<>, tabled = #tfc.shape<>,
      shapes = #tfc.shapes<[]>, binds = #tfc.shape<>} : (tensor<f64>, tensor<?xf64, #tfc.shape<n>>) -> tensor<f64>
  return %total : tensor<f64>
}
// CHECK:      func.func @f_transposed
// CHECK:      ^bb0(%[[CT:.+]]: tensor<f64>):
// CHECK-NEXT: %[[NEXT:.+]] = "tfc.neg"(%[[CT]])
// CHECK-NEXT: "tfc.yield"(%[[NEXT]], %[[CT]])
// CHECK-NEXT: reverse = true, shapes = #tfc.shapes<[], [n]>
