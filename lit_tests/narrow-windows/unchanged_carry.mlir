// RUN: tfc opt %s --narrow-windows | FileCheck %s
// An array that a loop only hands on is a fixed operand, which needs no copy.
func.func @f(%x: tensor<9xf64>, %a: tensor<9xf64>) -> (tensor<9xf64>, tensor<9xf64>) {
  %r:2 = "tfc.scan"(%x, %a) ({
  ^bb0(%y: tensor<9xf64>, %b: tensor<9xf64>):
    %s = "tfc.sub"(%y, %b) : (tensor<9xf64>, tensor<9xf64>) -> tensor<9xf64>
    "tfc.yield"(%s, %b) : (tensor<9xf64>, tensor<9xf64>) -> ()
  }) {fixed = 0, carried = 2, steps = #tfc.dim<3>, reverse = false, varying = #tfc.shape<>, tabled = #tfc.shape<>,
      shapes = #tfc.shapes<[9], [9]>, binds = #tfc.shape<>}
    : (tensor<9xf64>, tensor<9xf64>) -> (tensor<9xf64>, tensor<9xf64>)
  return %r#0, %r#1 : tensor<9xf64>, tensor<9xf64>
}
// CHECK: func.func @f(%[[X:[a-z0-9_]+]]: {{.*}}, %[[A:[a-z0-9_]+]]:
// CHECK-NEXT: %[[R:[a-z0-9_]+]] = "tfc.scan"(%[[A]], %[[X]])
// CHECK-NEXT: ^bb0(%[[B:[a-z0-9_]+]]: {{.*}}, %[[Y:[a-z0-9_]+]]:
// CHECK-NEXT: "tfc.sub"(%[[Y]], %[[B]])
// CHECK: return %[[R]], %[[A]]
