// RUN: tfc opt %s --lay-out=cpu:x86-64-v3 | FileCheck %s
// On the CPU, a transform is a kernel for each axis, and the later ones work in place. Only a symbolic length has its
// tables made as the program runs.
!g = tensor<?x131xcomplex<f64>, #tfc.shape<n, 131>>
func.func @f(%x: !g) -> !g {
  %y = "tfc.fft"(%x) {axes = array<i64: -2, -1>, inverse = false, norm = "backward"} : (!g) -> !g
  return %y : !g
}
// CHECK-NOT: {{call host|tables for}}
// CHECK: writes [[Y:%[0-9]+]] updates
// CHECK-NEXT: fft points 131 lines n padded to 12x24
// CHECK: tables for max(n, 1) points
// CHECK: updates [[Y]],
// CHECK-NEXT: fft points n lines 131 factored as it runs
// CHECK-NOT: call host
