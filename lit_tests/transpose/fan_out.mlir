// RUN: tfc opt %s --transpose --dce | FileCheck %s
// The cotangents of a value that is used twice are added.
func.func @f(%x: tensor<f64>) -> (tensor<f64>, tensor<f64>) {
  return %x, %x : tensor<f64>, tensor<f64>
}
// CHECK: func.func @f_transposed(%[[A:[a-z0-9_]+]]: {{.*}}, %[[B:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[SUM:[a-z0-9_]+]] = "tfc.add"(%[[A]], %[[B]])
// CHECK-NEXT: return %[[SUM]]
