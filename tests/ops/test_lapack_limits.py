"""A matrix that is too large for LAPACK's 32-bit integers is refused on every path."""

from contextlib import nullcontext

import numpy as np
import pytest
from support.plans import plan_of

import tfc
from tfc.codegen.cpu.lapack import launches
from tfc.frontend.core.bind import bind_many
from tfc.ir import ops
from tfc.ir.interpreter import evaluate
from tfc.ir.ops.factorizations import work_sizes


@pytest.mark.parametrize(("name", "fits"), [("svd", 20_000), ("eigh", 32_000), ("qr", 46_000)])
def test_a_kernel_has_the_limit_of_the_reference(name, fits):
    def factorize(a):
        """The op alone: `linalg.eigh` would first compute a mask of the matrix's size."""
        return bind_many(ops.REGISTRY[name], [a], {})

    for side, is_refused in [(fits, False), (fits + 1000, True)]:
        guards = plan_of(factorize, f"f64[{side}, {side}]").schedule.functions[0].body.phases[0].guards
        assert any("32-bit" in guard.message for guard in guards) == is_refused
        with pytest.raises(tfc.LimitError) if is_refused else nullcontext():
            work_sizes.require_fit(name, np.broadcast_to(1.0, (side, side)))


@pytest.mark.parametrize(("name", "side"), [("svd", 24_000), ("eigh", 33_000), ("qr", 47_000), ("eig", 47_000)])
def test_a_reference_refuses_before_it_allocates(name, side):
    with pytest.raises(tfc.LimitError, match=f"{name}: .* 32-bit"):
        evaluate(ops.REGISTRY[name], [np.broadcast_to(1.0, (2, side, side))], {})


def test_eager_code_and_a_call_of_the_host_refuse(monkeypatch, tmp_path):
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launches, "ALGORITHMS", {})
    monkeypatch.setattr(work_sizes, "MAX_INT32", 10_000)
    for svd in (tfc.linalg.svd, tfc.jit(tfc.linalg.svd, signature="f64[n, n]")):
        with pytest.raises(tfc.LimitError, match="32-bit"):
            svd(np.eye(50))
        assert svd(np.eye(2))[1].tolist() == [1, 1]
