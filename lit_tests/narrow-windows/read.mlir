// RUN: tfc opt %s --narrow-windows --dce | FileCheck %s
// A row of a slice is read from the array itself.
func.func @f(%a: tensor<9x50xf64>, %i: tensor<i64>) -> tensor<49xf64> {
  %v = "tfc.slice"(%a) {starts = #tfc.shape<0, 1>, sizes = #tfc.shape<9, 49>, strides = #tfc.shape<1, 1>}
    : (tensor<9x50xf64>) -> tensor<9x49xf64>
  %r = "tfc.gather"(%v, %i) {
    offset_dims = array<i64: 0>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 0>,
    index_vector_dim = 0, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<1, 49>
  } : (tensor<9x49xf64>, tensor<i64>) -> tensor<49xf64>
  return %r : tensor<49xf64>
}
// CHECK: func.func @f(%[[A:[a-z0-9_]+]]:
// CHECK-NOT: tfc.slice
// CHECK: %[[R:[a-z0-9_]+]] = "tfc.gather"(%[[A]], {{.*}}start_index_map = array<i64: 0, 1>
// CHECK-NEXT: return %[[R]]
