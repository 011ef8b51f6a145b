// RUN: tfc opt %s --smooth-kinks | FileCheck %s
// An even function of a real abs is that function of its operand.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.abs"(%x) : (tensor<f64>) -> tensor<f64>
  %y = "tfc.cos"(%r) : (tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: %[[Y:[a-z0-9_]+]] = "tfc.cos"(%[[X]])
// CHECK-NEXT: return %[[Y]]
