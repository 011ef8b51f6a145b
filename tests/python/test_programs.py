"""Programs with Python's own control flow do under every transform what they do under NumPy."""

import numpy as np
import pytest
from support.python_programs import PROGRAMS

import tfc
from tfc.frontend.core import pytrees

every_program = pytest.mark.parametrize("name", PROGRAMS)


def inputs(seed, size):
    return list(np.random.default_rng(seed).uniform(-1, 1, (2, size)).copy())


def outcome(function, seed, size):
    arguments = [x.copy() for x in inputs(seed, size)]
    return [np.asarray(x) for x in pytrees.flatten((function(*arguments), arguments))[0]]


def assert_as_numpy(jitted, function, seed, size):
    for found, expected in zip(outcome(jitted, seed, size), outcome(function, seed, size), strict=True):
        assert found.shape == expected.shape
        assert found.dtype == expected.dtype or not found.ndim  # A scalar is promoted where two ways join.
        np.testing.assert_allclose(found, expected, 1e-11, 1e-13)


@every_program
def test_one_compile_serves_every_size(name, monkeypatch, capsys):
    monkeypatch.setenv("TFC_LOG", "compile")
    jitted = tfc.jit(PROGRAMS[name], signature=("f64[n]", "f64[n]"))
    for seed in range(12):
        assert_as_numpy(jitted, PROGRAMS[name], seed, 4 + 3 * seed)
    assert jitted.compile_count == 1
    assert "unrolled" not in capsys.readouterr().err and len(jitted.lower().text("tfc").splitlines()) < 1000


@every_program
def test_without_a_signature(name):
    jitted = tfc.jit(PROGRAMS[name])
    for seed, size in enumerate([5, 5, 5, 5, 40, 9, 6]):
        assert_as_numpy(jitted, PROGRAMS[name], seed, size)
    assert jitted.compile_count <= 2


def total_of(function):
    def total(x, y):
        leaves = pytrees.flatten(function(x * 1, y * 1))[0]
        return sum(np.sum(np.cos(np.real(leaf) + k)) for k, leaf in enumerate(leaves))

    return total


@every_program
@pytest.mark.parametrize("compiled", [True, False], ids=["jit", "eager"])
def test_gradients_against_finite_differences(name, compiled):
    total = total_of(PROGRAMS[name])
    gradient = tfc.grad(total, (0, 1))
    gradient = tfc.jit(gradient, signature=("f64[n]", "f64[n]")) if compiled else gradient
    for seed in range(4 if compiled else 1):
        (x, y), (u, v), step = inputs(seed, 6), inputs(99, 6), 1e-6
        dx, dy = gradient(x, y)
        near, far = (total(x + h * u, y + h * v) - total(x - h * u, y - h * v) for h in (step, 2 * step))
        estimate = (8 * near - far) / (12 * step)
        assert float(dx @ u + dy @ v) == pytest.approx(estimate, 2e-6, 1e-7)
