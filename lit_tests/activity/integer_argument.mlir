// RUN: not tfc opt %s --activity=wrt=1 2>&1 | FileCheck %s
// An integer argument cannot be chosen.
func.func @f(%x: tensor<f64>, %k: tensor<i64>) -> tensor<f64> {
  return %x : tensor<f64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.ArgumentError: '1' are not distinct floating or complex arguments of @f
