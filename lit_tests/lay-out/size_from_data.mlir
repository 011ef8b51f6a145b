// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A kernel whose size depends on data waits until that size is bound.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %count: tensor<i64>) -> !k {
  "tfc.bind_size"(%count) {name = #tfc.dim<k>, bound = #tfc.dim<n>} : (tensor<i64>) -> ()
  %head = "tfc.slice"(%x) {starts = #tfc.shape<0>, sizes = #tfc.shape<k>, strides = #tfc.shape<1>} : (!v) -> !k
  return %head : !k
}
// CHECK: bind k
// CHECK-NEXT: kernel
// CHECK-NEXT: parallel (i0 < k)
