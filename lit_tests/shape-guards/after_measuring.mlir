// RUN: tfc opt %s --shape-guards | FileCheck %s
// A relation on a size that depends on data is checked once that size is bound.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %count: tensor<i64>) -> tensor<?xf64, #tfc.shape<k>> {
  "tfc.bind_size"(%count) {name = #tfc.dim<k>, bound = #tfc.dim<2*n>} : (tensor<i64>) -> ()
  %head = "tfc.slice"(%x) {starts = #tfc.shape<0>, sizes = #tfc.shape<k>, strides = #tfc.shape<1>}
    : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<k>>
  %e = "tfc.exp"(%head) : (tensor<?xf64, #tfc.shape<k>>) -> tensor<?xf64, #tfc.shape<k>>
  return %e : tensor<?xf64, #tfc.shape<k>>
}
// CHECK: func.func @f
// CHECK-NEXT: "tfc.bind_size"
// CHECK-NEXT: "tfc.guard"{{.*}}le(k, n)
// CHECK-NEXT: "tfc.slice"
