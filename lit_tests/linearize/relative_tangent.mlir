// RUN: tfc opt %s --linearize --dce | FileCheck %s

// The logarithm of a steep value takes that value's rate, and so never divides one infinity by another.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %c = "tfc.cosh"(%x) : (tensor<f64>) -> tensor<f64>
  %y = "tfc.log"(%c) : (tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}

// CHECK:      func.func @f_jvp(%[[X:.*]]: tensor<f64>, %[[DX:.*]]: tensor<f64>)
// CHECK-NEXT:   %[[RATE:.*]] = "tfc.tanh"(%[[X]])
// CHECK-NEXT:   %[[DY:.*]] = "tfc.mul"(%[[DX]], %[[RATE]])
// CHECK-NEXT:   return %[[DY]]
