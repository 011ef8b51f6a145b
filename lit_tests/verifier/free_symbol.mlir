// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A size must come from an argument.
func.func @f(%x: tensor<f64>) -> tensor<f64> {
  %r = "tfc.size"() {value = #tfc.dim<k>} : () -> tensor<i64>
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tfc.size uses the size k, which no argument has
// CHECK-NEXT: free_symbol.mlir:4:
