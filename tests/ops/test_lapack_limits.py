"""A matrix that is too large for LAPACK's 32-bit integers is refused on every path."""

import numpy as np
import pytest

import tfc
from tfc.codegen.cpu import library
from tfc.codegen.cpu.factorizations import KERNELS
from tfc.codegen.cpu.lapack_kernel import LapackKernel
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.toolchain.target import find_target
from tfc.ir import ops
from tfc.ir.interpreter import evaluate
from tfc.ir.ops.factorizations import work_sizes
from tfc.ir.types import INT64, TensorType


@pytest.mark.parametrize("dtype", [np.dtype("f8"), np.dtype("c8")])
@pytest.mark.parametrize("name", KERNELS)
def test_the_limit_is_that_of_the_kernel(name, dtype):
    for shape in [(700, 700), *[(900, 30), (30, 900)] * (name in ("svd", "svdvals", "qr", "lu"))]:
        a, op = TensorType(dtype, shape), ops.REGISTRY[name]
        types = {"lu_solve": [a, a, TensorType(INT64, (700,)), a], "solve_triangular": [a, a]}.get(name, [a])
        options = dict.fromkeys(op.attribute_kinds, False)
        operands = [Stored(Buffer(type.dtype, type.size), dense_layout(type.shape)) for type in types]
        kernel = LapackKernel(find_target("cpu", "x86-64-v2"), operands, types, op.infer(types, options))
        KERNELS[name][0](kernel, **options)
        assert work_sizes.scratch_length(name, *shape, dtype.kind == "c") == kernel.scratch_length


@pytest.mark.parametrize(("name", "side"), [("svd", 24_000), ("eigh", 33_000), ("qr", 47_000), ("eig", 47_000)])
def test_a_reference_refuses_before_it_allocates(name, side):
    with pytest.raises(tfc.LimitError, match=f"{name}: .* 32-bit"):
        evaluate(ops.REGISTRY[name], [np.broadcast_to(1.0, (2, side, side))], {})


def test_eager_code_and_a_call_of_the_host_refuse(monkeypatch, tmp_path):
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(library, "KERNELS", {})
    monkeypatch.setattr(work_sizes, "_MAX_INT32", 10_000)
    for svd in (tfc.linalg.svd, tfc.jit(tfc.linalg.svd, signature="f64[n, n]")):
        with pytest.raises(tfc.LimitError, match="32-bit"):
            svd(np.eye(50))
        assert svd(np.eye(2))[1].tolist() == [1, 1]
