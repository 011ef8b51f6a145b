"""From its second call on, a function that is one kernel runs without IREE's machine. Nothing else may change."""

import ctypes
import ctypes.util
import gc
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfc
from tfc.runtime.shortcut import Shortcut

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no shortcuts")
RANDOM = np.random.default_rng(0)


@pytest.fixture
def taken(monkeypatch):
    """For each shortcut that is run, whether it gave results."""
    outcomes, run = [], Shortcut.run

    def noted(self, arrays):
        outcomes.append((results := run(self, arrays)) is not None)
        return results

    monkeypatch.setattr(Shortcut, "run", noted)
    return outcomes


def several(a, b, scale):
    product = a @ b.T * scale
    return product, product.sum(), a > 0.5, (a[::-1] * 100).astype(np.int32) + np.arange(a.shape[1]), 1j * b


def assert_as_numpy(compiled, f, *arguments):
    for found, expected in zip(compiled(*arguments), f(*arguments), strict=True):
        assert found.dtype == expected.dtype and (not found.size or found._host.ctypes.data % 64 == 0)
        np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("dynamic", [False, True])
def test_each_size_has_its_own(taken, dynamic):
    compiled = tfc.jit(several, dynamic=dynamic)
    for m, n in [(5, 7), (20, 9), (0, 3)] * 3:
        assert_as_numpy(compiled, several, RANDOM.random((m, n)), RANDOM.random((6, n)), RANDOM.random())
    assert taken == [True] * 6


def unaligned(a):
    result = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    result[...] = a
    return result


def read_only(a):
    a.flags.writeable = False
    return a


class Labelled(np.ndarray):
    pass


def test_arguments_of_every_layout(taken):
    compiled = tfc.jit(several)
    layouts = np.asfortranarray, unaligned, read_only, tfc.asarray, lambda a: a[::-1, ::-1], lambda a: a.view(Labelled)
    for layout in (*layouts, lambda a: a.astype(">f8"), lambda a: np.broadcast_to(a[0], a.shape)):
        taken.clear()
        for scale in (np.float64(2), np.array(3.0), np.float64(4), np.array(5.0)):
            a, b = layout(RANDOM.random((5, 7))), RANDOM.random((6, 7))
            for found, expected in zip(compiled(a, b, scale), several(np.asarray(a), b, scale)):
                np.testing.assert_allclose(found, expected, rtol=1e-13)
        assert taken and all(taken)


def test_results_are_the_callers_own(taken):
    compiled, x = tfc.jit(lambda x: (x, x, x + 1)), np.arange(3.0)
    results = [compiled(x + i) for i in range(4)]
    results[2][0][:] = -1
    del compiled
    gc.collect()
    assert [np.asarray(each)[:, 0].tolist() for each in results] == [[0, 0, 1], [1, 1, 2], [-1, 2, 3], [3, 3, 4]]
    assert taken == [True] * 3


def test_a_check_that_fails_raises_its_own_error(taken):
    compiled, a = tfc.jit(lambda a, i: tfc.linalg.cholesky(a)[i]), np.diag([1.0, 4.0, 9.0])
    for _ in range(2):
        assert [float(compiled(a, i).sum()) for i in (0, 2)] == [1, 3]
        with pytest.raises(IndexError, match="index 7 is out of range"):
            compiled(a, 7)
        with pytest.raises(tfc.LinAlgError, match="not positive definite"):
            compiled(-a, 0)
    assert taken == [True, False] * 2


def test_a_derivative_still_finds_its_careful_form(taken):
    gradient = tfc.jit(tfc.grad(lambda a: (tfc.linalg.eigh(a)[1] ** 2 * tfc.linalg.eigh(a)[0] ** 2).sum()))
    for diagonal in ([1.0, 2, 3], [2.0, 5, 3], [2.0, 2, 3], [2.0, 2, 2], [1.0, 2, 4], [1.0, 3, 4]):
        np.testing.assert_allclose(gradient(np.diag(diagonal)), 2 * np.diag(diagonal), atol=1e-8)
    assert taken == [True, False, True]


def test_threads_share_one(taken):
    compiled = tfc.jit(lambda a: (a @ a).T @ a)
    matrices = RANDOM.random((400, 70, 70))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(compiled, matrices)), (matrices @ matrices).mT @ matrices, rtol=1e-13)
    assert len(taken) > 300


def test_the_functions_of_one_artefact_have_their_own(taken, tmp_path):
    texts = {"double": "2 * x", "positive": "x[x > 0]", "square": "x * x"}
    source = "import tfc\n" + "".join(
        f"{name} = tfc.jit(lambda x: {text}, signature='f64[n]')\n" for name, text in texts.items()
    )
    (tmp_path / "three.py").write_text(source)
    subprocess.run([sys.executable, "-m", "tfc", "compile", "three.py", "-o", "three.vmfb"], cwd=tmp_path, check=True)
    loaded = tfc.load(tmp_path / "three.vmfb")
    for x in RANDOM.normal(size=(3, 6)):
        for name, expected in zip(texts, (2 * x, x[x > 0], x * x)):
            np.testing.assert_array_equal(loaded[name](x), expected)
    assert taken == [True] * 4


def test_large_results_take_the_usual_way(taken):
    compiled, x = tfc.jit(lambda x: x + 1), np.zeros(1 << 16)
    assert [float(compiled(x + i)[-1]) for i in range(3)] == [1, 2, 3] and not taken


@pytest.mark.skipif(platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc", reason="it uses glibc's fenv")
def test_the_callers_float_mode_is_neither_used_nor_lost(taken):
    libm, environment = ctypes.CDLL(ctypes.util.find_library("m")), (ctypes.c_uint32 * 8)()
    compiled, x, flushes = tfc.jit(lambda x: x / 4), np.array([1e-310]), 0x8040
    expected = np.asarray(compiled(x)).tobytes()
    libm.fegetenv(environment)
    usual = environment[7]
    try:
        environment[7] |= flushes
        libm.fesetenv(environment)
        found = compiled(x)
        libm.fegetenv(environment)
        mode = environment[7]
    finally:
        environment[7] = usual
        libm.fesetenv(environment)
    assert np.asarray(found).tobytes() == expected == (x / 4).tobytes()
    assert mode & flushes == flushes and taken == [True]
