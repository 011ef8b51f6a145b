// RUN: tfc opt %s --transpose --dce | FileCheck %s
// Only the first of the cotangents of reads becomes a whole array. The others update that.
func.func @f(%x: tensor<9xf64>, %i: tensor<i64>) -> (tensor<f64>, tensor<2xf64>, tensor<2xf64>) {
  %a = "tfc.gather"(%x, %i) {
    offset_dims = array<i64>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 0>,
    index_vector_dim = 0, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<1>
  } : (tensor<9xf64>, tensor<i64>) -> tensor<f64>
  %b = "tfc.slice"(%x) {starts = #tfc.shape<1>, sizes = #tfc.shape<2>, strides = #tfc.shape<1>}
    : (tensor<9xf64>) -> tensor<2xf64>
  %c = "tfc.slice"(%x) {starts = #tfc.shape<2>, sizes = #tfc.shape<2>, strides = #tfc.shape<3>}
    : (tensor<9xf64>) -> tensor<2xf64>
  return %a, %b, %c : tensor<f64>, tensor<2xf64>, tensor<2xf64>
}
// CHECK: func.func @f_transposed
// CHECK: %[[FIRST:[a-z0-9_]+]] = "tfc.pad"
// CHECK-NEXT: "tfc.slice"(%[[FIRST]])
// CHECK-NEXT: %[[PART:[a-z0-9_]+]] = "tfc.add"{{.*}}-> tensor<2xf64>
// CHECK-NEXT: %[[SECOND:[a-z0-9_]+]] = "tfc.update_slice"(%[[FIRST]], %[[PART]])
// CHECK-NEXT: %[[THIRD:[a-z0-9_]+]] = "tfc.scatter"(%[[SECOND]], {{.*}}combine = "add"
// CHECK-NEXT: return %[[THIRD]]
