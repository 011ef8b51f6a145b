// RUN: tfc opt %s --transpose --dce | FileCheck %s
// The window's cotangent goes to the update, and the old elements there get zeros.
func.func @f(%x: tensor<4xf64>, %u: tensor<2xf64>) -> tensor<4xf64> {
  %r = "tfc.update_slice"(%x, %u) {starts = #tfc.shape<1>, strides = #tfc.shape<2>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  return %r : tensor<4xf64>
}
// CHECK: func.func @f_transposed(%[[CT:[a-z0-9_]+]]:
// CHECK-NEXT: %[[DU:[a-z0-9_]+]] = "tfc.slice"(%[[CT]])
// CHECK: %[[ZEROS:[a-z0-9_]+]] = "tfc.broadcast"{{.*}}-> tensor<2xf64>
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.update_slice"(%[[CT]], %[[ZEROS]])
// CHECK-NEXT: return %[[DX]], %[[DU]]
