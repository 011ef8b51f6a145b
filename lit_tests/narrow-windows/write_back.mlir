// RUN: tfc opt %s --narrow-windows --dce | FileCheck %s
// A row that is read, changed in one element and written back is a write of that element.
func.func @f(%a: tensor<9x50xf64>, %i: tensor<i64>, %j: tensor<i64>, %u: tensor<f64>) -> tensor<9x50xf64> {
  %row = "tfc.gather"(%a, %i) {
    offset_dims = array<i64: 0>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 0>,
    index_vector_dim = 0, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<1, 50>
  } : (tensor<9x50xf64>, tensor<i64>) -> tensor<50xf64>
  %new = "tfc.scatter"(%row, %j, %u) {
    update_window_dims = array<i64>, inserted_window_dims = array<i64: 0>,
    scatter_dims_to_operand_dims = array<i64: 0>, index_vector_dim = 0, input_batching_dims = array<i64>,
    scatter_indices_batching_dims = array<i64>, combine = "set"
  } : (tensor<50xf64>, tensor<i64>, tensor<f64>) -> tensor<50xf64>
  %b = "tfc.scatter"(%a, %i, %new) {
    update_window_dims = array<i64: 0>, inserted_window_dims = array<i64: 0>,
    scatter_dims_to_operand_dims = array<i64: 0>, index_vector_dim = 0, input_batching_dims = array<i64>,
    scatter_indices_batching_dims = array<i64>, combine = "set"
  } : (tensor<9x50xf64>, tensor<i64>, tensor<50xf64>) -> tensor<9x50xf64>
  return %b : tensor<9x50xf64>
}
// CHECK: func.func @f(%[[A:[a-z0-9_]+]]: {{.*}}, %[[U:[a-z0-9_]+]]: tensor<f64>)
// CHECK-NOT: tfc.gather
// CHECK: %[[B:[a-z0-9_]+]] = "tfc.scatter"(%[[A]], %{{[a-z0-9_]+}}, %[[U]])
// CHECK-NEXT: return %[[B]]
