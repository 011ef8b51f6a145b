// RUN: tfc opt %s --mask-unchosen=wrt=1 --dce | FileCheck %s
// Where zeros were written, a quotient stays zero.
func.func @f(%y: tensor<4xf64>, %t: tensor<4xf64>) -> tensor<4xf64> {
  %zeros = "tfc.constant"() {value = dense<0.0> : tensor<2xf64>} : () -> tensor<2xf64>
  %cleared = "tfc.update_slice"(%t, %zeros) {starts = #tfc.shape<1>, strides = #tfc.shape<1>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  %q = "tfc.div"(%cleared, %y) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  return %q : tensor<4xf64>
}
// CHECK: %[[SUPPORT:[a-z0-9_]+]] = "tfc.update_slice"{{.*}}-> tensor<4xi1>
// CHECK-NEXT: %[[Q:[a-z0-9_]+]] = "tfc.div"
// CHECK: %[[R:[a-z0-9_]+]] = "tfc.select"(%[[SUPPORT]], %[[Q]],
// CHECK-NEXT: return %[[R]]
