// RUN: tfc opt %s --linearize=wrt=0 --dce | FileCheck %s
// With y inactive, the tangent is one division: no zero is built.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> tensor<f64> {
  %q = "tfc.div"(%x, %y) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %q : tensor<f64>
}
// CHECK: func.func @f_jvp(%[[X:[a-z0-9_]+]]: {{.*}}, %[[Y:[a-z0-9_]+]]: {{.*}}, %[[DX:[a-z0-9_]+]]: {{.*}})
// CHECK-NEXT: %[[DQ:[a-z0-9_]+]] = "tfc.div"(%[[DX]], %[[Y]])
// CHECK-NEXT: return %[[DQ]]
