// RUN: tfc opt %s --mask-unchosen=wrt=0 --simplify --dce | FileCheck %s
// A zero of a select is selected again after a division that could make it NaN.
func.func @f(%x: tensor<f64>, %y: tensor<f64>, %c: tensor<i1>) -> tensor<f64> {
  %zero = "tfc.constant"() {value = dense<0.0> : tensor<f64>} : () -> tensor<f64>
  %t = "tfc.select"(%c, %x, %zero) : (tensor<i1>, tensor<f64>, tensor<f64>) -> tensor<f64>
  %u = "tfc.div"(%t, %y) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %u : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[Y:[a-z0-9_]+]]: {{.*}}, %[[C:[a-z0-9_]+]]: {{.*}})
// CHECK: %[[T:[a-z0-9_]+]] = "tfc.select"(%[[C]], %[[X]],
// CHECK: %[[Q:[a-z0-9_]+]] = "tfc.div"(%[[T]], %[[Y]])
// CHECK: %[[U:[a-z0-9_]+]] = "tfc.select"(%[[C]], %[[Q]],
// CHECK-NEXT: return %[[U]]
