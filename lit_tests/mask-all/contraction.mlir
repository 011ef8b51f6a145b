// RUN: tfc opt %s --mask-all=wrt=0 --dce | FileCheck %s
// The zeros of a seed, and of a constant factor, stay out of a contraction.
func.func @f(%t: tensor<3xf64>, %a: tensor<3xf64>) -> tensor<f64> {
  %u = "tfc.dot"(%t, %a) {x_batch = array<i64>, y_batch = array<i64>, x_summed = array<i64: 0>, y_summed = array<i64: 0>} : (tensor<3xf64>, tensor<3xf64>) -> tensor<f64>
  return %u : tensor<f64>
}
// CHECK: func.func @f(%[[T:[a-z0-9_]+]]: {{.*}}, %[[A:[a-z0-9_]+]]: {{.*}})
// CHECK: %[[OF_T:[a-z0-9_]+]] = "tfc.may_be_nonzero"(%[[T]])
// CHECK: %[[OF_A:[a-z0-9_]+]] = "tfc.may_be_nonzero"(%[[A]])
// CHECK: "tfc.masked_dot"(%[[T]], %[[A]], %[[OF_T]], %[[OF_A]])
