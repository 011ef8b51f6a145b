// RUN: tfc opt %s --roll-loops | FileCheck %s
// Of ten large steps, those that follow another become one scan.
!a = tensor<4xf64>
func.func private @sines(%0: !a) -> !a {
  %1 = "tfc.sin"(%0) : (!a) -> !a loc("model.py":1:0)
  %2 = "tfc.sin"(%1) : (!a) -> !a loc("model.py":1:0)
  %3 = "tfc.sin"(%2) : (!a) -> !a loc("model.py":1:0)
  %4 = "tfc.sin"(%3) : (!a) -> !a loc("model.py":1:0)
  %5 = "tfc.sin"(%4) : (!a) -> !a loc("model.py":1:0)
  %6 = "tfc.sin"(%5) : (!a) -> !a loc("model.py":1:0)
  %7 = "tfc.sin"(%6) : (!a) -> !a loc("model.py":1:0)
  %8 = "tfc.sin"(%7) : (!a) -> !a loc("model.py":1:0)
  return %8 : !a
}
func.func private @step(%0: !a) -> !a {
  %1 = "tfc.call"(%0) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  %2 = "tfc.call"(%1) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  %3 = "tfc.call"(%2) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  %4 = "tfc.call"(%3) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  %5 = "tfc.call"(%4) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  %6 = "tfc.call"(%5) {callee = @sines} : (!a) -> !a loc("model.py":1:0)
  return %6 : !a
}
func.func @f(%0: !a) -> !a {
  %1 = "tfc.call"(%0) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %2 = "tfc.call"(%1) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %3 = "tfc.call"(%2) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %4 = "tfc.call"(%3) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %5 = "tfc.call"(%4) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %6 = "tfc.call"(%5) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %7 = "tfc.call"(%6) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %8 = "tfc.call"(%7) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %9 = "tfc.call"(%8) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  %10 = "tfc.call"(%9) {callee = @step} : (!a) -> !a loc("model.py":1:0)
  return %10 : !a
}
// CHECK: func.func @f
// CHECK-NEXT: "tfc.call"
// CHECK-NEXT: "tfc.scan"
// CHECK: "tfc.call"
// CHECK-NOT: "tfc.call"
// CHECK: steps = #tfc.dim<9>
