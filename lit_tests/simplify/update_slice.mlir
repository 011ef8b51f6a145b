// RUN: tfc opt %s --simplify --dce | FileCheck %s
// An update of everything is its new value, and so is a read of the window just written. Another window is not.
func.func @f(%x: tensor<4xf64>, %y: tensor<4xf64>, %u: tensor<2xf64>) -> (tensor<4xf64>, tensor<2xf64>, tensor<2xf64>) {
  %all = "tfc.update_slice"(%x, %y) {starts = #tfc.shape<0>, strides = #tfc.shape<1>}
    : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %part = "tfc.update_slice"(%x, %u) {starts = #tfc.shape<1>, strides = #tfc.shape<2>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  %same = "tfc.slice"(%part) {starts = #tfc.shape<1>, sizes = #tfc.shape<2>, strides = #tfc.shape<2>}
    : (tensor<4xf64>) -> tensor<2xf64>
  %other = "tfc.slice"(%part) {starts = #tfc.shape<1>, sizes = #tfc.shape<2>, strides = #tfc.shape<1>}
    : (tensor<4xf64>) -> tensor<2xf64>
  return %all, %same, %other : tensor<4xf64>, tensor<2xf64>, tensor<2xf64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[Y:[a-z0-9_]+]]: {{.*}}, %[[U:[a-z0-9_]+]]:
// CHECK-NEXT: %[[PART:[a-z0-9_]+]] = "tfc.update_slice"(%[[X]], %[[U]])
// CHECK-NEXT: %[[OTHER:[a-z0-9_]+]] = "tfc.slice"(%[[PART]])
// CHECK-NEXT: return %[[Y]], %[[U]], %[[OTHER]]
