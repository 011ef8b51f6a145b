// RUN: tfc opt %s --transpose=wrt=0 --dce | FileCheck %s
// A division by a fixed value is its own transpose.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> tensor<f64> {
  %q = "tfc.div"(%x, %y) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %q : tensor<f64>
}
// CHECK: func.func @f_transposed(%[[Y:[a-z0-9_]+]]: {{.*}}, %[[CT:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.div"(%[[CT]], %[[Y]])
// CHECK-NEXT: return %[[DX]]
