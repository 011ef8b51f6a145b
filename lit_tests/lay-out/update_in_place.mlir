// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// An update of a value that nothing else reads writes in place.
!a = tensor<8xf64>
func.func @f(%x: !a, %v: tensor<2xf64>) -> !a {
  %s = "tfc.sin"(%x) : (!a) -> !a
  %r = "tfc.update_slice"(%s, %v) {starts = #tfc.shape<1>, strides = #tfc.shape<1>} : (!a, tensor<2xf64>) -> !a
  return %r : !a
}
// CHECK: kernel 0 {{.*}} writes [[S:%[0-9]+]]
// CHECK: kernel 1 {{.*}} reads %1 updates [[S]]
// CHECK-NEXT: parallel (i0 < 2)
// CHECK-NOT: kernel
