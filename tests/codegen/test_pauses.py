"""Loops give the same results wherever they pause to let Python's signal handlers run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_loop_kernels import host_loops, python_loop, shuffled, with_loop_kernels

import tfc
from tfc.codegen.cpu.steps import CpuSteps
from tfc.codegen.gpu.steps import CudaSteps
from tfc.codegen.host import fuel
from tfc.ir.interface import FIRST_FUEL
from tfc.runtime import fuel as grants

RANDOM = np.random.default_rng(5)


@pytest.fixture
def pauses(monkeypatch, tmp_path):
    """Makes every loop pause after each step, and notes when."""
    noted = []
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(fuel, "DEFINITIONS", fuel.DEFINITIONS.replace(str(FIRST_FUEL), "0"))
    monkeypatch.setattr(CpuSteps, "short", -1)
    monkeypatch.setattr(CudaSteps, "short", -1)
    monkeypatch.setattr(grants, "FIRST_FUEL", 1)
    monkeypatch.setattr(grants, "MAX_FUEL", 1)
    monkeypatch.setattr(grants, "min", lambda *values: noted.append(values) or min(values), raising=False)
    return noted


@pytest.mark.slow
@with_loop_kernels
def test_carried_values_survive_a_pause(pauses, target):
    f = tfc.jit(
        lambda x, steps: shuffled(tfc.fori_loop, tfc.cond, x, steps), signature=("f64[n]", "i64[]"), target=target
    )
    for size, steps in [(5, 0), (5, 1), (13, 7), (13, 8), (300_000, 5)]:
        pauses.clear()
        x = RANDOM.normal(size=size)
        expected = shuffled(python_loop, lambda holds, a, b: a() if holds else b(), x, steps)
        np.testing.assert_allclose(f(x, steps), expected, rtol=1e-13, atol=1e-14)
        assert len(pauses) >= steps - 2


def nest(x):
    """Inner loops in a row, in a branch and in each other, with updates in place before, in and after them."""

    def halve(y):
        return tfc.while_loop(lambda y: abs(y).sum() > 1, lambda y: y * 0.7, y)

    def count(y):
        return tfc.fori_loop(0, 3, lambda j, y: halve(y.at[j].add(j + 1.0)), y)

    def step(state, i):
        y, tally = state
        tally = tally.at[i % 3].add(1.0)
        y = tfc.cond(y[0] > y[1], count, lambda y: halve(y[::-1] * 5), halve(y + tally))
        y = count(y - i)
        return (y, tally.at[0].add(y[2])), y.sum()

    (y, tally), sums = tfc.scan(step, (x, tfc.zeros(3)), tfc.arange(6))
    return tfc.concatenate([y, tally, sums])


@with_loop_kernels
def test_a_pause_deep_inside_a_step_repeats_nothing(pauses, target):
    x, f = np.array([3.0, -1.0, 2.0]), tfc.jit(nest, target=target)
    assert host_loops(f, x) == 0
    np.testing.assert_allclose(f(x), nest(tfc.asarray(x)), rtol=1e-12)
    assert len(pauses) > 100


@with_loop_kernels
def test_a_gradient_and_a_failure_after_pauses(pauses, target):
    def f(x, rows):
        def step(total, row):
            return tfc.fori_loop(0, 3, lambda k, y: tfc.sin(y) + x[row + k], total), None

        return tfc.scan(step, 0.0, rows)[0]

    x, rows, slope = np.arange(5.0), np.array([0, 2, 1]), tfc.jit(tfc.grad(f), target=target)
    np.testing.assert_allclose(slope(x, rows), tfc.grad(f)(x, rows), rtol=1e-12)
    with pytest.raises(IndexError, match="index 5 "):
        slope(x, np.array([0, 3, 9]))
    assert pauses


def test_irees_own_tool_runs_a_loop_that_pauses(tmp_path):
    (tmp_path / "model.py").write_text(
        "import tfc\n@tfc.jit(signature='i64[]')\ndef f(n):\n    return tfc.fori_loop(0, n, lambda i, x: x + i % 3, n)"
    )
    subprocess.run([sys.executable, "-m", "tfc", "compile", tmp_path / "model.py"], check=True)
    tool = Path(sys.executable).with_name("iree-run-module")
    command = [tool, f"--module={tmp_path / 'model.vmfb'}", "--function=f", "--input=i64=30000000"]
    assert "i64=60000000" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
