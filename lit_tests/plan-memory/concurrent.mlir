// RUN: tfc opt %s --plan-memory=vulkan:any | FileCheck %s
// On Vulkan, launches that share no buffer run side by side.
!v = tensor<?xf64, #tfc.shape<n>>
!k = tensor<?xf64, #tfc.shape<k>>
func.func @f(%x: !v, %y: !k) -> (!v, !k) {
  %s = "tfc.sin"(%x) : (!v) -> !v
  %t = "tfc.sin"(%y) : (!k) -> !k
  return %s, %t : !v, !k
}
// CHECK: concurrently
// CHECK-NEXT: kernel 0
// CHECK: kernel 1
