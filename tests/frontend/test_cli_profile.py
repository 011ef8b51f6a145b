"""`tfc bench --profile`. In each model one line does over a hundred times the work of the others."""

import re
from pathlib import Path

import numpy as np
import pytest
from test_cli import SMALL, command  # noqa: F401

import tfc
from tfc.codegen.toolchain import cache
from tfc.frontend.profiling.profiled import Profiled

HEADER = "import numpy as np, tfc\n@tfc.jit(signature=('f64[300, 300]', 'f64[8]'))\ndef f(a, x):\n"
STRAIGHT = """
    y = np.sort(x)
    b = a @ a  # heavy
    return b[0] * y[0], b
"""
IN_A_LOOP = """
    def step(i, x):
        y = np.cos(x).sum()
        z = np.sin(a * y).sum()  # heavy
        return x + 1 / z
    return tfc.fori_loop(0, 20, step, x).sum()
"""
# A size that depends on data makes the host launch each kernel. Both products have the same one.
ON_THE_HOST = """
    small = a[:30, :30] @ a[:30, :30]
    kept = x[x > 0.5]
    large = a @ a  # heavy
    return small, kept, large
"""
CALLED_BACK = """
    y = np.cos(x)
    return y, slow(a)  # heavy
slow = tfc.ExtensionOp('test.slow.v1', infer=lambda x: x, impl=lambda x: np.sin(x * 1e9), host=True)
"""
FUSED = """
    y = a + 1
    z = np.sin(np.exp(y))  # heavy
    return z * 2
"""


def profiles(command, body, *options):  # noqa: F811
    """For each function the rows, each with its share and its lines."""
    Path("model.py").write_text(HEADER + body)
    output, error = command("bench", "model.py", "--profile", "--seconds", "0", *options)
    assert not error and "site-packages" not in output
    rows = r"^ +([\d.]+)% +[\d.]+ \w?s  (.*(?:\n +\+  .*)*)"
    return [re.findall(rows, part, re.MULTILINE) for part in output.split("profile: ")[1:]]


@pytest.mark.parametrize("body", [STRAIGHT, ON_THE_HOST], ids=["one kernel", "on the host"])
def test_the_heavy_line_comes_first(command, body):  # noqa: F811
    (rows,) = profiles(command, body)
    number, text = next((i, line) for i, line in enumerate((HEADER + body).splitlines(), 1) if "heavy" in line)
    assert rows[0][1].splitlines()[0].split(maxsplit=1) == [f"model.py:{number}", text.strip()]
    assert sum(float(share) for share, _ in rows) == pytest.approx(100, abs=1)


def test_inside_a_loop_and_in_its_derivative(command):  # noqa: F811
    value, gradient = profiles(command, IN_A_LOOP, "--grad", "1")
    assert "heavy" in value[0][1] and "heavy" in gradient[0][1]


def test_fused_lines_share_a_row(command):  # noqa: F811
    (rows,) = profiles(command, FUSED)
    (lines,) = [re.findall(r"model.py:(\d+)", text) for _, text in rows if "model.py" in text]
    assert lines[0] == "6" and sorted(lines) == ["5", "6", "7"]


def test_a_call_of_the_host_counts_for_its_line(command):  # noqa: F811
    (rows,) = profiles(command, CALLED_BACK)
    assert "heavy" in rows[0][1]


def test_the_profiled_build_computes_the_same_and_leaves_the_cache_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path))
    swap = tfc.jit(lambda x: tfc.fori_loop(0, 99, lambda _, pair: (pair[1], np.sin(pair[0])), (x, -x)))
    found = Profiled(swap)(x := np.arange(5.0))
    assert not list(cache.entries())
    np.testing.assert_array_equal(found, swap(x))


@pytest.mark.parametrize("target", ["vulkan", "cuda"])
def test_a_gpu_is_refused_before_anything_runs(command, target):  # noqa: F811
    Path("model.py").write_text(SMALL)
    output, error = command("bench", "model.py", "--profile", "--target", target)
    assert not output and "only on the CPU" in error
