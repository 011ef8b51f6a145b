// RUN: tfc opt %s --read | FileCheck %s
// Each node has its symbolic sizes, and the name that its op has in the dialect.
!m = tensor<?x?xf64, #tfc.shape<n, m>>
func.func @f(%x: !m) -> !m {
  %s = "tfc.sin"(%x) : (!m) -> !m
  return %s : !m
}
// CHECK: func @f([[X:%[0-9]+]]: f64[n, m])
// CHECK-NEXT: [[S:%[0-9]+]]: f64[n, m] = sin([[X]])
// CHECK-NEXT: return [[S]]
