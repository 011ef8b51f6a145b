// RUN: tfc opt %s --read | FileCheck %s
// StableHLO spells a conjugate in four ops, which read as one.
func.func @f(%z: tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>> {
  %c = "tfc.conj"(%z) : (tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>>
  return %c : tensor<4xcomplex<f64>>
}
// CHECK: func @f
// CHECK-NEXT: = conj(%0)
// CHECK-NEXT: return
