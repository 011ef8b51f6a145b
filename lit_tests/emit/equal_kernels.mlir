// RUN: tfc opt %s --emit=cpu:x86-64-v3 | FileCheck %s
// Kernels that differ only in their sizes are written once.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %y: !k) -> (!v, !k) {
  %s = "tfc.sin"(%x) : (!v) -> !v
  %t = "tfc.sin"(%y) : (!k) -> !k
  return %s, %t : !v, !k
}
// CHECK: export public @kernel0
// CHECK-NOT: export public @kernel1
// CHECK: stream.cmd.dispatch @tfc.kernels::@kernel0
// CHECK-NEXT: stream.cmd.dispatch @tfc.kernels::@kernel0
