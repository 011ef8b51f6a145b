// RUN: tfc opt %s --plan-memory=cpu:x86-64-v3 | FileCheck %s
// Temporaries that are never alive together share a slot.
!g = tensor<32x32xf64>
func.func @f(%x: !g) -> !g {
  %p1 = "tfc.dot"(%x, %x) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  %p2 = "tfc.dot"(%p1, %x) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  %p3 = "tfc.dot"(%p2, %x) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  %p4 = "tfc.dot"(%p3, %x) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p4 : !g
}
// CHECK: workspace
// CHECK-NEXT: slot 0 {{%[0-9]+}}: f64[1024], {{%[0-9]+}}: f64[1024]
// CHECK-NEXT: slot 1 {{%[0-9]+}}: f64[1024]
// CHECK-NEXT: kernel 0
