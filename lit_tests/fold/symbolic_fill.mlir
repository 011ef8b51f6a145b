// RUN: tfc opt %s --fold --dce | FileCheck %s
// An op on a fill of symbolic size is folded, and stays a fill.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  %a = "tfc.constant"() {value = dense<4.0> : tensor<f64>} : () -> tensor<f64>
  %b = "tfc.broadcast"(%a) {shape = #tfc.shape<n>, axes = array<i64>} : (tensor<f64>) -> tensor<?xf64, #tfc.shape<n>>
  %c = "tfc.sqrt"(%b) : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>>
  return %c : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: func.func @f
// CHECK-NEXT: %[[C:[a-z0-9_]+]] = "tfc.constant"() {value = dense<2.000000e+00>
// CHECK-NEXT: %[[B:[a-z0-9_]+]] = "tfc.broadcast"(%[[C]])
// CHECK-NEXT: return %[[B]]
