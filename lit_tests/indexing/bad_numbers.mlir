// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A broken constraint on the dimension numbers is named.
func.func @f(%x: tensor<?x?xf64, #tfc.shape<n, m>>, %i: tensor<?x1xi64, #tfc.shape<k, 1>>)
    -> tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>> {
  %r = "tfc.gather"(%x, %i) {
    offset_dims = array<i64: 1>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 2>,
    index_vector_dim = 1, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<1, floordiv(m, 2)>
  } : (tensor<?x?xf64, #tfc.shape<n, m>>, tensor<?x1xi64, #tfc.shape<k, 1>>)
    -> tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>>
  return %r : tensor<?x?xf64, #tfc.shape<k, floordiv(m, 2)>>
}
// CHECK: tfc.IRError: gather: start_index_map [2] has an axis outside 0..1
// CHECK-NEXT: bad_numbers.mlir:5
