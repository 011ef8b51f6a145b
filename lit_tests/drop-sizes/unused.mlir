// RUN: tfc opt %s --drop-sizes | FileCheck %s
// Only a size that something uses is taken from data.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>, %count: tensor<i64>) -> tensor<?xf64, #tfc.shape<k>> {
  %twice = "tfc.add"(%count, %count) : (tensor<i64>, tensor<i64>) -> tensor<i64>
  "tfc.bind_size"(%twice) {name = #tfc.dim<unused>, bound = #tfc.dim<n>} : (tensor<i64>) -> ()
  "tfc.bind_size"(%count) {name = #tfc.dim<k>, bound = #tfc.dim<n>} : (tensor<i64>) -> ()
  %head = "tfc.slice"(%x) {starts = #tfc.shape<0>, sizes = #tfc.shape<k>, strides = #tfc.shape<1>}
    : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<k>>
  return %head : tensor<?xf64, #tfc.shape<k>>
}
// CHECK: func.func @f
// CHECK-NEXT: "tfc.bind_size"(%arg1){{.*}}#tfc.dim<k>
// CHECK-NEXT: "tfc.slice"
