// RUN: tfc opt %s --fold --dce | FileCheck %s
// A check that passes is removed, and one that fails stays.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %true = "tfc.constant"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
  "tfc.check"(%true) {error = "RangeError", message = "is true", hint = ""} : (tensor<i1>) -> ()
  %false = "tfc.constant"() {value = dense<false> : tensor<i1>} : () -> tensor<i1>
  "tfc.check"(%false) {error = "RangeError", message = "is false", hint = ""} : (tensor<i1>) -> ()
  return %x : tensor<f64>
}
// CHECK-NOT: "is true"
// CHECK: "tfc.check"({{.*}}"is false"
