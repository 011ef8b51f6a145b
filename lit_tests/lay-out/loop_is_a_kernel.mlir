// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// On the CPU, a loop of small steps is one kernel, which reads the argument where it is.
!a = tensor<8xf64>
func.func @f(%x: !a) -> !a {
  %r = "tfc.scan"(%x) ({
  ^bb0(%carry: !a):
    %next = "tfc.sin"(%carry) : (!a) -> !a
    "tfc.yield"(%next) : (!a) -> ()
  }) {binds = #tfc.shape<>, carried = 1, fixed = 0, reverse = false, shapes = #tfc.shapes<[8]>, steps = #tfc.dim<10>,
      tabled = #tfc.shape<>, varying = #tfc.shape<>} : (!a) -> !a
  return %r : !a
}
// CHECK: kernel 0
// CHECK-NEXT: short loop
// CHECK-NEXT: while
// CHECK-NEXT: kernel 1
