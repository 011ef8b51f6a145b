// RUN: tfc opt %s --plan-memory=cpu:x86-64-v3 | FileCheck %s
// RUN: tfc opt %s --plan-memory=vulkan:any | FileCheck %s --check-prefix=GPU
// A temporary that is dead before a result is written lives in that result.
!m = tensor<?x?xf64, #tfc.shape<n, n>>
func.func @f(%x: !m) -> !m {
  %a = "tfc.dot"(%x, %x) {x_batch = array<i64>, y_batch = array<i64>, x_summed = array<i64: 1>, y_summed = array<i64: 0>} : (!m, !m) -> !m
  %b = "tfc.dot"(%a, %x) {x_batch = array<i64>, y_batch = array<i64>, x_summed = array<i64: 1>, y_summed = array<i64: 0>} : (!m, !m) -> !m
  %c = "tfc.dot"(%b, %x) {x_batch = array<i64>, y_batch = array<i64>, x_summed = array<i64: 1>, y_summed = array<i64: 0>} : (!m, !m) -> !m
  return %c : !m
}
// CHECK: allocate [[RESULT:%[0-9]+]]: f64
// CHECK-NEXT: lodge {{%[0-9]+}}: f64[{{.*}}] in [[RESULT]]
// CHECK-NEXT: workspace
// GPU-NOT: lodge %
