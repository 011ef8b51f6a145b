// RUN: tfc opt %s --extents | FileCheck %s
// A size from the arguments is exact, and one whose only bound is the limit of an axis is unknown.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %count: tensor<i64>) {
  "tfc.bind_size"(%count) {name = #tfc.dim<k>, bound = #tfc.dim<2147483647>} : (tensor<i64>) -> ()
  %wide = "tfc.broadcast"(%x) {shape = #tfc.shape<n, k>, axes = array<i64: 0>}
    : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?x?xf64, #tfc.shape<n, k>>
  return
}
// CHECK: tfc.extents = "exact n; unknown"
