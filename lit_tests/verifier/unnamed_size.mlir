// RUN: not tfc opt %s 2>&1 | FileCheck %s
// A dynamic size needs a name.
func.func @f(%x: tensor<?xf64>) -> tensor<?xf64> {
  return %x : tensor<?xf64>
}
// CHECK-NOT: Traceback
// CHECK: {{^}}tfc.IRError: tensor<?xf64> is not a type of the tfc dialect
// CHECK-NEXT: unnamed_size.mlir:3:
