// RUN: not tfc opt %s --lower-to-stablehlo --dce 2>&1 | FileCheck %s
// No pass can follow the lowering.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.ArgumentError: there is no pass --lower-to-stablehlo here
