// RUN: tfc opt %s --activity=wrt=0 | FileCheck %s
// An op is active only if it varies with a chosen argument and reaches a result.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> tensor<f64> {
  %fixed = "tfc.sin"(%y) : (tensor<f64>) -> tensor<f64>
  %unused = "tfc.cos"(%x) : (tensor<f64>) -> tensor<f64>
  %r = "tfc.mul"(%x, %fixed) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}
// CHECK: "tfc.sin"(%{{[a-z0-9]+}}) :
// CHECK-NEXT: "tfc.cos"(%{{[a-z0-9]+}}) :
// CHECK-NEXT: "tfc.mul"({{.*}}) {tfc.active}
