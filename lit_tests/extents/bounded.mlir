// RUN: tfc opt %s --linearize --dce --extents | FileCheck %s
// In a derivative, a size that depends on data keeps its bound.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %count: tensor<i64>) -> tensor<?xf64, #tfc.shape<k>> {
  "tfc.bind_size"(%count) {name = #tfc.dim<k>, bound = #tfc.dim<n>} : (tensor<i64>) -> ()
  %head = "tfc.slice"(%x) {starts = #tfc.shape<0>, sizes = #tfc.shape<k>, strides = #tfc.shape<1>}
    : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<k>>
  %e = "tfc.exp"(%head) : (tensor<?xf64, #tfc.shape<k>>) -> tensor<?xf64, #tfc.shape<k>>
  return %e : tensor<?xf64, #tfc.shape<k>>
}
// CHECK: func.func @f_jvp
// CHECK-NEXT: "tfc.bind_size"
// CHECK: "tfc.mul"{{.*}}tfc.extents = "at most n"
