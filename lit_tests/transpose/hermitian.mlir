// RUN: tfc opt %s --transpose=wrt=0 --dce | FileCheck %s
// A complex factor is conjugated.
func.func @f(%x: tensor<complex<f64>>, %y: tensor<complex<f64>>) -> tensor<complex<f64>> {
  %p = "tfc.mul"(%x, %y) : (tensor<complex<f64>>, tensor<complex<f64>>) -> tensor<complex<f64>>
  return %p : tensor<complex<f64>>
}
// CHECK: func.func @f_transposed(%[[Y:[a-z0-9_]+]]: {{.*}}, %[[CT:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[CONJ:[a-z0-9_]+]] = "tfc.conj"(%[[Y]])
// CHECK-NEXT: %[[DX:[a-z0-9_]+]] = "tfc.mul"(%[[CT]], %[[CONJ]])
// CHECK-NEXT: return %[[DX]]
