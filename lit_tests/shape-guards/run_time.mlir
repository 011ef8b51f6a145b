// RUN: tfc opt %s --shape-guards | FileCheck %s
// What an op assumes and nothing proves is checked before any other op.
func.func @f(%x: tensor<?xf64, #tfc.shape<n>>) -> tensor<4xf64> {
  %s = "tfc.sin"(%x) : (tensor<?xf64, #tfc.shape<n>>) -> tensor<?xf64, #tfc.shape<n>>
  %r = "tfc.slice"(%s) {starts = #tfc.shape<0>, sizes = #tfc.shape<4>, strides = #tfc.shape<1>} : (tensor<?xf64, #tfc.shape<n>>) -> tensor<4xf64>
  return %r : tensor<4xf64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]:
// CHECK-NEXT: "tfc.guard"(){{.*}}le(4, n)
// CHECK-NEXT: %[[S:[a-z0-9_]+]] = "tfc.sin"(%[[X]])
// CHECK-NEXT: "tfc.slice"(%[[S]])
