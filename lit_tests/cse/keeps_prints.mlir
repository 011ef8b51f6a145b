// RUN: tfc opt %s --cse --dce | FileCheck %s
// Equal prints are not one print.
func.func @f(%x: tensor<f64>) {
  "tfc.print"(%x) {template = "{0}"} : (tensor<f64>) -> ()
  "tfc.print"(%x) {template = "{0}"} : (tensor<f64>) -> ()
  return
}
// CHECK-COUNT-2: "tfc.print"(
