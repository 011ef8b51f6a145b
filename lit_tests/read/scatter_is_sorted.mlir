// RUN: tfc opt %s --read=vulkan:any | FileCheck %s
// A GPU gets the updates of a scatter sorted by their destinations.
!a = tensor<8xf64>
func.func @f(%x: !a, %i: tensor<3xi64>, %u: tensor<3xf64>) -> !a {
  %r = "tfc.scatter"(%x, %i, %u) {
    combine = "add", index_vector_dim = 1, inserted_window_dims = array<i64: 0>, update_window_dims = array<i64>,
    scatter_dims_to_operand_dims = array<i64: 0>, input_batching_dims = array<i64>,
    scatter_indices_batching_dims = array<i64>
  } : (!a, tensor<3xi64>, tensor<3xf64>) -> !a
  return %r : !a
}
// CHECK: [[PLACES:%[0-9]+]]: i64[3] = sort(
// CHECK: [[VALUES:%[0-9]+]]: f64[3] = sort(
// CHECK-NEXT: = put(%0, [[PLACES]], [[VALUES]],
