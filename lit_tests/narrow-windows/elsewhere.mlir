// RUN: tfc opt %s --narrow-windows --dce | FileCheck %s
// A changed view that goes back to its own window is one write. One that goes to another window is not.
func.func @f(%a: tensor<9xf64>, %u: tensor<2xf64>) -> (tensor<9xf64>, tensor<9xf64>) {
  %v = "tfc.slice"(%a) {starts = #tfc.shape<1>, sizes = #tfc.shape<4>, strides = #tfc.shape<2>}
    : (tensor<9xf64>) -> tensor<4xf64>
  %w = "tfc.update_slice"(%v, %u) {starts = #tfc.shape<1>, strides = #tfc.shape<2>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  %back = "tfc.update_slice"(%a, %w) {starts = #tfc.shape<1>, strides = #tfc.shape<2>}
    : (tensor<9xf64>, tensor<4xf64>) -> tensor<9xf64>
  %moved = "tfc.update_slice"(%a, %w) {starts = #tfc.shape<2>, strides = #tfc.shape<2>}
    : (tensor<9xf64>, tensor<4xf64>) -> tensor<9xf64>
  return %back, %moved : tensor<9xf64>, tensor<9xf64>
}
// CHECK: func.func @f(%[[A:[a-z0-9_]+]]: {{.*}}, %[[U:[a-z0-9_]+]]:
// CHECK: %[[W:[a-z0-9_]+]] = "tfc.update_slice"
// CHECK-NEXT: "tfc.update_slice"(%[[A]], %[[U]]) {starts = #tfc.shape<3>, strides = #tfc.shape<4>}
// CHECK-NEXT: "tfc.update_slice"(%[[A]], %[[W]]) {starts = #tfc.shape<2>, strides = #tfc.shape<2>}
