// RUN: tfc opt %s --simplify --dce | FileCheck %s
// Transposes that undo each other vanish.
func.func @f(%x: tensor<2x3xf64>) -> tensor<2x3xf64> {
  %a = "tfc.transpose"(%x) {permutation = array<i64: 1, 0>} : (tensor<2x3xf64>) -> tensor<3x2xf64>
  %b = "tfc.transpose"(%a) {permutation = array<i64: 1, 0>} : (tensor<3x2xf64>) -> tensor<2x3xf64>
  return %b : tensor<2x3xf64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: return %[[X]]
