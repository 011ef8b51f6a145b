// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A function that is called twice is laid out once.
!v = tensor<?xf64, #tfc.shape<n>>
func.func private @gate(%x: !v) -> !v {
  %s = "tfc.sin"(%x) : (!v) -> !v
  return %s : !v
}
func.func @f(%x: !v) -> !v {
  %y = "tfc.call"(%x) {callee = @gate} : (!v) -> !v
  %z = "tfc.call"(%y) {callee = @gate} : (!v) -> !v
  return %z : !v
}
// CHECK: func @gate.body
// CHECK: = sin(
// CHECK: func @f
// CHECK-NOT: = sin(
// CHECK: call @gate.body({{.*}}) gives [[Y:%[0-9]+]]
// CHECK-NEXT: call @gate.body([[Y]])
