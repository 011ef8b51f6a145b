// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// A pad is never stored. Its operand is read where it exists, and a test that always holds is left out.
!a = tensor<8xf64>
!p = tensor<10xf64>
func.func @f(%x: !a, %fill: tensor<f64>) -> !a {
  %p = "tfc.pad"(%x, %fill) {starts = #tfc.shape<1>, strides = #tfc.shape<1>, shape = #tfc.shape<10>} : (!a, tensor<f64>) -> !p
  %left = "tfc.slice"(%p) {starts = #tfc.shape<0>, sizes = #tfc.shape<8>, strides = #tfc.shape<1>} : (!p) -> !a
  %own = "tfc.slice"(%p) {starts = #tfc.shape<1>, sizes = #tfc.shape<8>, strides = #tfc.shape<1>} : (!p) -> !a
  %d = "tfc.sub"(%own, %left) : (!a, !a) -> !a
  return %d : !a
}
// CHECK: kernel 0
// CHECK: t0 = 0 <= i0 + -1 < 8
// CHECK-NEXT: t1 = select(t0, %0[i0 + -1 if t0], %1[0])
// CHECK-NEXT: t2 = sub(%0[i0], t1)
// CHECK-NOT: kernel
