// RUN: tfc opt %s --lower-to-stablehlo | FileCheck %s
// StableHLO has an op for a window without gaps. Any other is a select between pads.
func.func @f(%x: tensor<4xf64>, %u: tensor<2xf64>) -> tensor<4xf64> {
  %a = "tfc.update_slice"(%x, %u) {starts = #tfc.shape<2>, strides = #tfc.shape<1>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  %b = "tfc.update_slice"(%a, %u) {starts = #tfc.shape<1>, strides = #tfc.shape<2>}
    : (tensor<4xf64>, tensor<2xf64>) -> tensor<4xf64>
  return %b : tensor<4xf64>
}
// CHECK: stablehlo.dynamic_update_slice{{.*}}tfc.starts = "2"
// CHECK: stablehlo.pad
// CHECK: stablehlo.pad
// CHECK: stablehlo.select{{.*}}tfc.starts = "1", tfc.strides = "2"
