// RUN: tfc opt %s --cse | FileCheck %s
// Swapped operands are one op for add, and two for sub.
func.func @f(%x: tensor<f64>, %y: tensor<f64>) -> (tensor<f64>, tensor<f64>) {
  %a = "tfc.add"(%x, %y) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %b = "tfc.add"(%y, %x) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %c = "tfc.sub"(%a, %x) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %d = "tfc.sub"(%x, %b) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  return %c, %d : tensor<f64>, tensor<f64>
}
// CHECK: %[[A:[a-z0-9_]+]] = "tfc.add"(%[[X:[a-z0-9_]+]],
// CHECK-NEXT: %[[C:[a-z0-9_]+]] = "tfc.sub"(%[[A]], %[[X]])
// CHECK-NEXT: %[[D:[a-z0-9_]+]] = "tfc.sub"(%[[X]], %[[A]])
// CHECK-NEXT: return %[[C]], %[[D]]
