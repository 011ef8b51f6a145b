// RUN: tfc opt %s --batch=wrt=1 --dce | FileCheck %s
// A matrix that is not mapped is not copied: the batch of vectors becomes the columns of one product.
func.func @f(%w: tensor<2x3xf64>, %x: tensor<3xf64>) -> tensor<2xf64> {
  %y = "tfc.dot"(%w, %x) {x_batch = array<i64>, y_batch = array<i64>, x_summed = array<i64: 1>, y_summed = array<i64: 0>}
      : (tensor<2x3xf64>, tensor<3xf64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}
// CHECK:      func.func @f_batched(%[[W:.+]]: tensor<2x3xf64>, %[[X:.+]]: tensor<?x3xf64, #tfc.shape<batch, 3>>)
// CHECK-NEXT: %[[Y:.+]] = "tfc.dot"(%[[W]], %[[X]])
// CHECK-SAME: y_summed = array<i64: 1>
// CHECK-NEXT: "tfc.transpose"(%[[Y]])
