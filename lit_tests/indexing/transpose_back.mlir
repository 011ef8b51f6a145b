// RUN: tfc opt %s --linearize --transpose=wrt=2 --transpose=wrt=2 --dce | FileCheck %s
// Transposed twice, it is a gather again, with the same symbolic slice sizes.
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
// CHECK: func.func @f_jvp_transposed_transposed({{.*}}, %[[T:[a-z0-9_]+]]: tensor<?x?xf64, #tfc.shape<n, m>>)
// CHECK-NOT: "tfc.scatter"
// CHECK: "tfc.gather"(%[[T]], {{.*}}collapsed_slice_dims = array<i64: 0>
// CHECK-SAME: offset_dims = array<i64: 1>
// CHECK-SAME: slice_sizes = #tfc.shape<1, floordiv(m, 2)>
// CHECK-NOT: "tfc.scatter"
