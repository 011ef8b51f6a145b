// RUN: tfc opt %s --differentiate-carefully --expand | FileCheck %s
// A limit holds the derivative once, in two loops, however many runs it makes.
func.func private @g(%a: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %w, %v = "tfc.eigh"(%a) : (tensor<2x2xf64>) -> (tensor<2xf64>, tensor<2x2xf64>)
  return %v : tensor<2x2xf64>
}
func.func @f(%a: tensor<2x2xf64>, %t: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %r = "tfc.jvp"(%a, %t) {callee = @g, wrt = array<i64: 0>, of = array<i64: 0>} : (tensor<2x2xf64>, tensor<2x2xf64>) -> tensor<2x2xf64>
  return %r : tensor<2x2xf64>
}
// CHECK-COUNT-2: "tfc.while"
// CHECK: "tfc.stepped"
// CHECK: "tfc.probed"
// CHECK-NOT: "tfc.probed"
// CHECK: "tfc.judged"
// CHECK: "tfc.check"{{.*}}"AdError"
