// RUN: tfc opt %s --check-nan | FileCheck %s
// The NaN is blamed before the check that it fails can raise its own error.
func.func @f(%x: tensor<f64>) {
  %y = "tfc.sqrt"(%x) : (tensor<f64>) -> tensor<f64>
  %is_less = "tfc.lt"(%y, %x) : (tensor<f64>, tensor<f64>) -> tensor<i1>
  "tfc.check"(%is_less) {error = "ConvergenceError", message = "too large", hint = ""} : (tensor<i1>) -> ()
  return
}
// CHECK: "tfc.blame"({{.*}}which failed a check: too large
// CHECK: "tfc.check"(
