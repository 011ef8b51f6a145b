// RUN: tfc opt %s --emit=vulkan:any | FileCheck %s
// Vulkan's additions are marked, so that a driver cannot rearrange them.
!v = tensor<?xf64, #tfc.shape<n>>
func.func @f(%x: !v) -> !v {
  %s = "tfc.add"(%x, %x) : (!v, !v) -> !v
  return %s : !v
}
// CHECK: spirv.FAdd {{.*}} {no_contraction}
