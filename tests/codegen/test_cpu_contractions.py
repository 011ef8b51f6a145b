"""The CPU's kernels for narrow, long and symmetric contractions, and for sums down columns, against NumPy."""

import numpy as np
import pytest

import tfc
from tfc.runtime.device import CPU

each_arch = pytest.mark.parametrize("arch", CPU.archs)


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def check(function, compiled, *arrays):
    tolerance = 200 * np.finfo(arrays[0].dtype).eps
    precise = function(*(x.astype(np.promote_types(x.dtype, "f8")) for x in arrays))
    for found, expected in zip(compiled(*arrays), precise, strict=True):
        assert (found.shape, found.dtype) == (expected.shape, arrays[0].dtype)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


@each_arch
@pytest.mark.parametrize("dtype", ["f8", "c16", "c8"])
def test_gates_on_any_axes_of_a_state(arch, dtype):
    def gates(state, other, single, pair):
        results, axes = [], list(range(state.ndim))
        for axis in (1, 5, 9, 10):
            results.append(np.tensordot(single.conj(), state, (1, axis)))
            rest = axes[:axis] + axes[axis + 1 :]
            results.append(np.tensordot(state, other.conj()[:, ::-1], (rest, [0, *rest[:0:-1]])))
        return [*results, np.moveaxis(np.tensordot(pair, state.conj(), ([2, 3], [10, 3])), 0, -1).copy()]

    shape = "[b" + ", 2" * 10 + "]"
    compiled = tfc.jit(gates, signature=(shape, shape, "[3, 2]", "[2, 2, 2, 2]"), arch=arch)
    assert (
        compiled.lower(*(np.zeros(s, dtype) for s in [(1, *[2] * 10)] * 2 + [(3, 2), (2,) * 4]))
        .text("plan")
        .count("narrow")
        == 9
    )
    for batch in (1, 3, 0, 67):
        states = (normal((batch, *[2] * 10), dtype, seed) for seed in (0, 1))
        check(gates, compiled, *states, normal((3, 2), dtype), normal((2,) * 4, dtype))


@each_arch
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_long_sums_triangles_and_short_rows(arch, dtype):
    def products(a, b, turn):
        return a.T @ a, a.conj().T @ a, a.T @ b, (a.T @ a.conj()).T.copy(), b[:, :3] @ turn, a[::2].T @ a[::2]

    compiled = tfc.jit(products, signature=("[k, m]", "[k, 5]", "[3, 3]"), arch=arch)
    for k, m in [(5003, 37), (1024, 1), (1023, 70), (2100, 300), (20_001, 9), (70, 601), (0, 4), (9, 0), (1, 1)]:
        check(products, compiled, normal((k, m), dtype), normal((k, 5), dtype, 1), normal((3, 3), dtype))


def test_a_gram_matrix_is_exactly_symmetric():
    compiled, a = tfc.jit(lambda a: a.T @ a), normal((3000, 130), "f8")
    assert all(word in compiled.lower(a).text("plan") for word in ("mirror", "add the chunks"))
    np.testing.assert_array_equal(compiled(a), np.asarray(compiled(a)).T)
    np.testing.assert_allclose(compiled(a), a.T @ a, atol=1e-10)


@each_arch
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_sums_down_columns_and_along_rows(arch, dtype):
    def sums(x, v):
        y = np.sin(x)
        return y.sum(0), (y * x).sum(0), y, v @ x, (x * x).sum(1), (x * x * x).sum(1), x.sum(), (x + 1).sum()

    compiled = tfc.jit(sums, signature=("[m, n]", "[m]"), arch=arch)
    assert "bands" in compiled.lower(np.zeros((1, 1), dtype), np.zeros(1, dtype)).text("plan")
    for shape in [(67, 1031), (1, 1), (9001, 35), (300, 2050), (0, 3), (3, 0)]:
        check(sums, compiled, normal(shape, dtype), normal(shape[:1], dtype, 1))
