// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// An argument is never written: an update copies it first.
!a = tensor<8xf64>
func.func @f(%x: !a, %v: tensor<2xf64>) -> !a {
  %r = "tfc.update_slice"(%x, %v) {starts = #tfc.shape<1>, strides = #tfc.shape<1>} : (!a, tensor<2xf64>) -> !a
  return %r : !a
}
// CHECK: kernel 0 reads %0 writes [[COPY:%[0-9]+]]
// CHECK: kernel 1 {{.*}} updates [[COPY]]
