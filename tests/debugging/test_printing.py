"""`tfc.debug.print`, and what becomes of it and of callbacks in an artefact."""

import subprocess
import sys

import numpy as np
import pytest
from support.targets import TARGETS

import tfc
from tfc import debug

X = np.array([0.5, 1.5])


def show(x):
    debug.print('plain {{braces}} χ "\\ %s')
    debug.print("{0} {y:.2f} {y[1]:6.1e} {n:03d} {0!r}", x, y=x * 2, n=x.shape[0])
    debug.print("{0.shape} {0.dtype} {1} {2!r:>5} {3}", x, {"w": x, "name": "{a}"}, "s", x.sum() > 1, ordered=True)
    debug.print("{:{width}.{}f}|{!r} {} {}", x[0], 1, 2.5, x.astype(np.float32)[0] / 5, x[0] * 1j, width=5)


SHOWN = """\
plain {braces} χ "\\ %s
[0.5 1.5] [1.00 3.00] 3.0e+00 002 array([0.5, 1.5])
(2,) float64 {'w': [0.5 1.5], 'name': '{a}'}   's' True
  0.5|2.5 0.1 0.5j
"""


def test_outside_any_trace_it_prints(capsys):
    show(X)
    show(tfc.asarray(X))
    assert capsys.readouterr().out == SHOWN * 2


@pytest.mark.parametrize("target", TARGETS)
def test_compiled_code_prints_the_same(target, capsys):
    tfc.jit(show, signature=("f64[n]",), target=target)(X)
    assert capsys.readouterr().out == SHOWN


def test_equal_prints_stay_and_a_derivative_adds_none(capsys):
    def f(x):
        debug.print("{}", x)
        debug.print("{}", x)
        return x * x

    assert float(tfc.jit(tfc.grad(f))(3.0)) == float(tfc.grad(f)(3.0)) == 6
    assert capsys.readouterr().out == "3.0\n" * 4


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((X,), tfc.DTypeError, "a format string first"),
        (("x =", X), tfc.ArgumentError, "no field for argument 0"),
        (("{} {}", X), tfc.ArgumentError, "nothing is given for a field"),
        (("{y}",), tfc.ArgumentError, "nothing is given for a field"),
        (("{:d}", X), tfc.ArgumentError, "Unknown format code"),
        (("{:.2f}", [X]), tfc.ArgumentError, "a list takes no format"),
        (("{!q}", X), tfc.ArgumentError, "unknown conversion"),
        (("{", X), tfc.ArgumentError, "Single '{'"),
    ],
)
def test_a_bad_format_fails_as_it_is_traced(arguments, error, text):
    with pytest.raises(error, match=text) as caught:
        tfc.jit(lambda: debug.print(*arguments)).lower()
    assert caught.value.where.file == __file__


MODEL = """
import tfc

@tfc.jit(signature=("f64[n]",))
def f(x):
    def step(i, x):
        tfc.debug.{}
        return x * x
    return tfc.fori_loop(0, 2, step, x).sum()
"""


def compile_model(folder, statement):
    (folder / "model.py").write_text(MODEL.format(statement))
    command = [sys.executable, "-m", "tfc", "compile", "model.py", "--grad", "0"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_an_artefact_prints(tmp_path, capsys):
    assert compile_model(tmp_path, 'print("χ {} of {}: {:.2f}", i, x.shape[0], x)').returncode == 0
    _, gradient = tfc.load(tmp_path / "model.vmfb").f_value_and_grad(X)
    assert np.allclose(gradient, 4 * X**3)
    assert capsys.readouterr().out == "χ 0 of 2: [0.50 1.50]\nχ 1 of 2: [0.25 2.25]\n"


def test_an_artefact_refuses_a_callback(tmp_path):
    run = compile_model(tmp_path, "callback(print, x)")
    assert run.returncode == 1 and "cannot become an artefact" in run.stderr and "model.py:7" in run.stderr
    assert not (tmp_path / "model.vmfb").exists()
