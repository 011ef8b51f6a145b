// RUN: tfc opt %s --emit=cpu:x86-64-v3 | FileCheck %s
// A function without control flow is one dispatch, and offers a shortcut to it.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %y: !k) -> (!v, !k) {
  %s = "tfc.sin"(%x) : (!v) -> !v
  %t = "tfc.cos"(%y) : (!k) -> !k
  return %s, %t : !v, !k
}
// CHECK: llvm.func internal @{{.*}}_shortcut(
// CHECK: util.func public @"f"
// CHECK: stream.cmd.dispatch {{.*}} ro {{.*}} ro {{.*}} rw
// CHECK-NOT: stream.cmd.dispatch
