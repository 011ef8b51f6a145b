// RUN: tfc opt %s --shape-guards --linearize --dce | FileCheck %s
// The guard that a gather needs is in the derivative, although the gather is dead.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %i: tensor<1xi64>) -> tensor<?xf64, #tfc.shape<n>> {
  %window = "tfc.gather"(%x, %i) {
    offset_dims = array<i64: 0>, collapsed_slice_dims = array<i64>, start_index_map = array<i64: 0>,
    index_vector_dim = 0, operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>,
    slice_sizes = #tfc.shape<3>
  } : (tensor<?xf64, #tfc.shape<n>>, tensor<1xi64>) -> tensor<3xf64>
  return %x : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: func.func @f_jvp
// CHECK-NEXT: "tfc.guard"{{.*}}le(3, n)
// CHECK-NEXT: return
