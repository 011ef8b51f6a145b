"""Kernels that call LAPACK themselves."""

import ctypes
import os

import numpy as np
import pytest
from support.matrices import assert_same, random

import tfc
from tfc import linalg
from tfc.ir.lapack import TABLE, TABLE_MODULE
from tfc.runtime.cpu import supported_archs
from tfc.runtime.library import routine_table

pytestmark = pytest.mark.skipif(
    os.name == "nt" or supported_archs() == ["aarch64"], reason="on this system the host calls LAPACK"
)


def residuals(a, b):
    """All are zero. The products make the work large enough for IREE's threads, whose stacks are small."""
    definite = a @ a.mT.conj() / (a.shape[-1] + 1) + tfc.eye(a.shape[-2], dtype=a.dtype)
    (u, s, vh), (w, v) = linalg.svd(a, full_matrices=False), linalg.eigh(definite)
    (q, r), (lower, upper), factor = linalg.qr(a), linalg.lu(a, permute_l=True), linalg.cholesky(definite)
    return [
        *((u * s[..., None, :]) @ vh - a, linalg.svdvals(a) - s, q @ r - a, lower @ upper - a),
        *(definite @ v - v * w[..., None, :], linalg.eigvalsh(definite) - w, factor @ factor.mT.conj() - definite),
        definite[0] @ linalg.solve(definite[0], b) - b,
        factor.mT.conj() @ linalg.solve_triangular(factor, b, "C", lower=True) - b,
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "name"), [("f8", "f64"), ("c8", "c64")])
def test_sizes_that_take_the_blocked_algorithms(dtype, name):
    compiled = tfc.jit(residuals, signature=(f"{name}[2, m, n]", f"{name}[2, m, 3]"))
    for m, n in [(150, 150), (210, 40), (40, 210), (60, 50), (1, 300), (3, 0), (0, 3)]:
        for residual in compiled(random((2, m, n), dtype), random((2, m, 3), dtype)):
            np.testing.assert_allclose(residual, 0, atol=2000 * np.finfo(dtype).eps)


def test_an_svd_that_fails_is_tried_again():
    table, a = routine_table(), random((4, 3))
    compiled, original = tfc.jit(linalg.svdvals), list(table)
    # A routine that sets no `info` has failed.
    does_nothing = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value
    try:
        table[TABLE.index("dgesdd")] = does_nothing
        assert_same(compiled(a), np.linalg.svdvals(a))
        table[TABLE.index("dgesvd")] = does_nothing
        with pytest.raises(tfc.LinAlgError, match=r"did not converge \(LAPACK gave info = -1\)"):
            compiled(a)
    finally:
        table[:] = original


def test_only_a_factorisation_imports_lapack():
    assert TABLE_MODULE in tfc.jit(linalg.qr).lower(np.eye(2)).text("iree")
    assert TABLE_MODULE not in tfc.jit(linalg.norm).lower(np.eye(2)).text("iree")


def test_a_matrix_too_large_for_32_bits_is_refused():
    with pytest.raises(tfc.LimitError, match="32-bit"):
        tfc.jit(lambda x: linalg.svd(tfc.broadcast_to(x, (x.size, x.size)), full_matrices=False).S, dynamic=True)(
            np.ones(30_000)
        )
