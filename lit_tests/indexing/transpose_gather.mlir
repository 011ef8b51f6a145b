// RUN: tfc opt %s --linearize --transpose=wrt=2 --dce | FileCheck %s
// A gather transposes to a scatter-add at the clamped starts, into zeros whose sizes come from the types.
func.func @f(%x: tensor<?x?xf64, #tfc.shape<n, m>>, %i: tensor<?x1xi64, #tfc.shape<k, 1>>)
    -> tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>> {
  %r = "tfc.gather"(%x, %i) {
    offset_dims = array<i64: 1>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 0>,
    index_vector_dim = 1, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<1, floordiv(m, 2)>
  } : (tensor<?x?xf64, #tfc.shape<n, m>>, tensor<?x1xi64, #tfc.shape<k, 1>>)
    -> tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>>
  return %r : tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>>
}
// CHECK: func.func @f_jvp_transposed({{.*}}, %[[CT:[a-z0-9_]+]]: tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>>)
// CHECK: "tfc.size"() {value = #tfc.dim<n - 1>}
// CHECK: %[[STARTS:[a-z0-9_]+]] = "tfc.maximum"
// CHECK: %[[ZEROS:[a-z0-9_]+]] = "tfc.broadcast"{{.*}}shape = #tfc.shape<n, m>
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.scatter"(%[[ZEROS]], %[[STARTS]], %[[CT]]) {combine = "add"
// CHECK-SAME: inserted_window_dims = array<i64: 0>, scatter_dims_to_operand_dims = array<i64: 0>
// CHECK-SAME: update_window_dims = array<i64: 1>
// CHECK-NEXT: return %[[DX]]
