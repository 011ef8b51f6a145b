"""`qr`, `eigh` and `svd` at the sizes where tfc applies their reflections itself."""

import ctypes

import numpy as np
import pytest
from support.matrices import adjoint, calls_lapack, random, with_spectrum

import tfc
from tfc import linalg
from tfc.ir.lapack import TABLE
from tfc.runtime.device import CPU
from tfc.runtime.library import routine_table

pytestmark = calls_lapack
NAMES = {"f4": "f32", "f8": "f64", "c8": "c64", "c16": "c128"}


def factors(a, hermitian):
    return linalg.qr(a), linalg.svd(a, full_matrices=False), linalg.eigh(hermitian)


def assert_factors(compiled, a, scale=1.0):
    k, tolerance = min(a.shape[-2:]), 8 * max(a.shape[-2:]) * np.finfo(a.dtype).eps
    hermitian = a[..., :k, :k] + adjoint(a[..., :k, :k])
    found = compiled(a * scale, hermitian * scale)
    (q, r), (u, s, vh), (w, v) = ([np.asarray(x) for x in each] for each in found)
    r, s, w, norm = r / scale, s / scale, w / scale, np.linalg.norm(a, 2, (-2, -1)).max()
    for x, y in [
        *((q @ r, a), (u * s[..., None, :] @ vh, a), (v * w[..., None, :] @ adjoint(v), hermitian)),
        *((s, np.linalg.svdvals(a)), (w, np.linalg.eigvalsh(hermitian)), (r, np.triu(r))),
    ]:
        assert abs(x - y).max() <= tolerance * norm
    for vectors in (q, u, adjoint(vh), v):
        assert abs(adjoint(vectors) @ vectors - np.eye(k)).max() <= tolerance
    return q


def compiled_for(dtype, arch=CPU.archs[-1], batch=""):
    return tfc.jit(factors, signature=(f"{NAMES[dtype]}[{batch}m, n]", f"{NAMES[dtype]}[{batch}k, k]"), arch=arch)


@pytest.mark.parametrize(
    ("arch", "dtype"), [*((CPU.archs[-1], d) for d in NAMES), *((a, d) for a in CPU.archs[:-1] for d in ("f8", "c16"))]
)
def test_shapes_across_the_edges_of_groups_and_panels(arch, dtype):
    compiled = compiled_for(dtype, arch)
    for shape in [
        *((15, 15), (16, 16), (17, 29), (128, 128), (127, 129)),
        (32, 32),
        (33, 49),
        (49, 33),
        (97, 97),
        (160, 40),
        (40, 161),
        (130, 71),
        (3072, 33),
        (3073, 33),
    ]:
        q = assert_factors(compiled, a := random(shape, dtype))
        np.testing.assert_allclose(q, np.linalg.qr(a)[0], atol=3e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_vectors_have_the_signs_that_they_have_outside_jit(dtype):
    compiled = compiled_for(dtype)
    for shape in [
        (16, 16),
        (25, 18),
        (18, 25),
        (40, 40),
        (65, 36),
        (66, 36),
        (67, 36),
        (36, 65),
        (36, 66),
        (120, 40),
        (40, 120),
        (90, 70),
    ]:
        a, hermitian = random(shape, dtype), with_spectrum(np.arange(45.0), (45, 45), dtype, hermitian=True)
        for found, expected in zip(compiled(a, hermitian), factors(a, hermitian)):
            for x, y in zip(found, expected):
                np.testing.assert_allclose(x, y, atol=1e-10, err_msg=str(shape))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_special_matrices_and_extreme_scales(dtype):
    compiled, a = compiled_for(dtype), random((60, 50), dtype)
    low_rank, graded = (with_spectrum(values, (60, 50), dtype) for values in (np.ones(7), 0.3 ** np.arange(50)))
    for special in (low_rank, graded, np.triu(a), a * 0, a * 0 + 1, np.eye(60, 50, dtype=dtype), a * (abs(a) > 2)):
        assert_factors(compiled, special)
        assert_factors(compiled, special.T.copy())
    assert_factors(compiled, a * 1e-6 ** np.arange(50))  # The squares of its last columns underflow.
    for scale in (1e-290, 1e-160, 1e-76, 1e75, 1e160, 1e290):
        assert_factors(compiled, a, scale)


def test_a_stack_that_threads_share():
    assert_factors(compiled_for("f8", batch="b, "), random((9, 80, 70)))


def test_several_factorisations_in_the_kernel_of_a_loop():
    def swept(xp, loop, a):
        def step(i, a):
            q, r = xp.linalg.qr(a)
            return r @ q + xp.linalg.qr(a[:, :40])[1].sum() / 1000 + xp.linalg.eigh(a + a.T)[1][0] ** 2

        return loop(0, 3, step, a)

    def in_python(start, stop, step, a):
        return a if start == stop else in_python(start + 1, stop, step, step(start, a))

    a = random((48, 48))
    np.testing.assert_allclose(tfc.jit(lambda a: swept(tfc, tfc.fori_loop, a))(a), swept(np, in_python, a), atol=1e-8)


def test_a_band_that_does_not_converge_is_tried_again():
    table, compiled = routine_table(), compiled_for("f8")
    original, does_nothing = list(table), ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value
    try:
        table[TABLE.index("dbdsdc")] = table[TABLE.index("dgesdd")] = does_nothing
        assert_factors(compiled, random((40, 50)))
        table[TABLE.index("dstedc")] = does_nothing
        with pytest.raises(tfc.LinAlgError, match="eigh: the iteration did not converge"):
            compiled(random((40, 50)), np.eye(40))
    finally:
        table[:] = original
