"""Kernels that call LAPACK themselves."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.matrices import assert_same, calls_lapack, random

import tfc
from tfc import linalg
from tfc.ir.lapack import TABLE, TABLE_MODULE, THREAD_FUNCTIONS
from tfc.runtime.library import routine_table

pytestmark = calls_lapack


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


def test_the_threads_of_openblas_are_put_back():
    getter, setter = (routine_table()[TABLE.index(name)] for name in THREAD_FUNCTIONS)
    get_threads = ctypes.CFUNCTYPE(ctypes.c_int)(getter)
    set_threads = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int))(setter)
    compiled, before, seen = tfc.jit(linalg.eigvalsh, signature="f64[b, n, n]"), get_threads(), set()
    stack = random((64, 60, 60))
    set_threads(ctypes.c_int(2))
    try:
        with ThreadPoolExecutor(2) as pool:
            compiled(stack)
            calls = [pool.submit(compiled, stack) for _ in range(10)]
            while not all(call.done() for call in calls):
                seen.add(get_threads())
        with pytest.raises(tfc.LinAlgError):
            compiled(stack * np.nan)
        assert 1 in seen and get_threads() == 2
    finally:
        set_threads(ctypes.c_int(before))


def test_another_blas_has_no_thread_functions():
    table, a = routine_table(), random((4, 3))
    original = list(table)
    try:
        for name in THREAD_FUNCTIONS:
            table[TABLE.index(name)] = None
        assert_same(tfc.jit(linalg.svdvals)(a), np.linalg.svdvals(a))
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
