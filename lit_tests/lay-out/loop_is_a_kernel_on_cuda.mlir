// RUN: tfc opt %s --lay-out=cuda:sm_80 | FileCheck %s
// RUN: tfc opt %s --emit=vulkan:any | FileCheck %s --check-prefix=VULKAN
// With a symbolic size, CUDA has the loop both as one kernel and on the host.
!a = tensor<?xf64, #tfc.shape<n>>
func.func @f(%x: !a) -> !a {
  %r = "tfc.scan"(%x) ({
  ^bb0(%carry: !a):
    %next = "tfc.sin"(%carry) : (!a) -> !a
    "tfc.yield"(%next) : (!a) -> ()
  }) {binds = #tfc.shape<>, carried = 1, fixed = 0, reverse = false, shapes = #tfc.shapes<[n]>, steps = #tfc.dim<10>,
      tabled = #tfc.shape<>, varying = #tfc.shape<>} : (!a) -> !a
  return %r : !a
}
// CHECK: switch by the work of a step
// CHECK: short loop
// CHECK: case much
// CHECK-NEXT: while

// On the host, the steps go into one command buffer, which is submitted at the end.
// VULKAN: util.func public @"f"
// VULKAN: util.call @tfc.open
// VULKAN: cf.br {{.*}}!hal.command_buffer
// VULKAN: hal.command_buffer.dispatch
// VULKAN-NOT: util.call @tfc.submit(
// VULKAN: cf.br
// VULKAN: util.call @tfc.submit(
