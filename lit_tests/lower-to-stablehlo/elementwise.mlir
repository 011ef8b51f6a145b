// RUN: tfc opt %s --lower-to-stablehlo | FileCheck %s
// An elementwise op of symbolic size is one StableHLO op, on types without an encoding.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>> {
  %s = "tfc.sin"(%x) : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>>
  return %s : tensor<?xf64, #tfc.shape<n>>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: tensor<?xf64>
// CHECK-NEXT: %[[S:[a-z0-9_]+]] = stablehlo.sine %[[X]]
// CHECK-NEXT: return %[[S]] : tensor<?xf64>
