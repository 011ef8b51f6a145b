// RUN: tfc opt %s --emit=cpu:x86-64-v3 | FileCheck %s
// Kernels that differ only in their sizes are written once.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %y: !k) -> (!v, !k) {
  %s = "tfc.sin"(%x) : (!v) -> !v
  %t = "tfc.sin"(%y) : (!k) -> !k
  return %s, %t : !v, !k
}
// CHECK: llvm.mlir.addressof [[SINE:@routine_[0-9a-f]+_unpacking]]
// CHECK: llvm.mlir.addressof [[SINE]]
// CHECK: stream.cmd.dispatch @tfc.kernels::[[ADVICE:@kernel[0-9]+]]
// CHECK-NEXT: stream.cmd.dispatch @tfc.kernels::[[ADVICE]]
