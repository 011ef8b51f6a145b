// RUN: tfc opt %s --read=vulkan:any | FileCheck %s
// Where the back end has no kernel for a contraction, as for one of integers, it is the sum of a product.
!g = tensor<64x64xi64>
func.func @f(%x: !g, %y: !g) -> !g {
  %p = "tfc.dot"(%x, %y) {x_batch = array<i64>, x_summed = array<i64: 1>, y_batch = array<i64>, y_summed = array<i64: 0>}
    : (!g, !g) -> !g
  return %p : !g
}
// CHECK: [[P:%[0-9]+]]: i64[64, 64, 64] = mul(
// CHECK-NEXT: i64[64, 64] = reduce([[P]], axes=[2], combiner=add)
