"""Numbers and models as inputs of the `tfc` command, and what it says of functions."""

import os
from pathlib import Path

import numpy as np
import pytest
from test_cli import command  # noqa: F401

import tfc
from tfc.frontend.cli.literals import parse_literal

MODEL = """
import tfc

@tfc.jit(signature=("f32[]", "i32[]", "c128[]", "bool[]"))
def echo(a, k, z, flag):
    return {"a": a, "rest": [k, z, flag]}

@tfc.jit(signature=({"pos": "f64[n]", "t": "f64[]"}, "f64[]"))
def step(state, dt):
    state["pos"] += dt
    state["t"] = state["t"] + dt

@tfc.jit(signature="f64[]")
def idle(x):
    pass

def power(x, steps, factor=2.0, *, shift=0.0):
    print("tracing")
    for _ in range(steps):
        x = x * factor
    return x + shift

def halve(x):
    x /= 2
    return x.sum()
"""


@pytest.fixture
def cli(command):  # noqa: F811
    Path("model.py").write_text(MODEL)
    np.save("x.npy", np.array([1.0, 2.0]))
    return command


@pytest.fixture
def compiled(cli):
    assert not cli("compile", "model.py").error
    return cli


def test_version(cli):
    assert cli("--version") == (f"tfc {tfc.__version__}\n", None)


def test_compile_says_what_it_wrote(cli):
    heading, *functions = cli("compile", "model.py:step").output.splitlines()
    assert heading.startswith(f"wrote model.vmfb: {os.path.getsize('model.vmfb'):,} bytes, an artefact for cpu (")
    assert functions == [
        "  step(state['pos']: f64[n], state['t']: f64[], dt: f64[]) -> None",
        "    changes in place: state['pos'], state['t']",
    ]
    text = cli("compile", "model.py:step", "--emit", "tfc").output
    assert text.startswith("module") and "wrote" not in text
    assert cli.notes.startswith(f"wrote standard output: {len(text):,} bytes")


def test_inspect_leads_with_how_to_call(compiled):
    calls, target, internals = compiled("inspect", "model.vmfb").output.split("\n\n")
    assert calls.splitlines()[:3] == [
        "echo(a: f32[], k: i32[], z: c128[], flag: bool[]) -> (f32[], i32[], c128[], bool[])",
        "  returns: {'a': f32[], 'rest': [i32[], c128[], bool[]]}",
        "  run: tfc run model.vmfb:echo A K Z FLAG",
    ]
    assert "changes in place: state['pos'], state['t']" in calls
    assert target.startswith("target: cpu") and internals.startswith("format: ")
    assert "tfc compile model.py" in compiled("inspect", "model.py").error


@pytest.mark.parametrize("file", ["model.vmfb", "model.py"])
def test_numbers_as_arguments(compiled, file):
    assert not compiled("run", f"{file}:echo", "-1e-3", "-3", "-o", "out.npz", "-1+2j", "True").error
    expected = [np.float32(-1e-3), np.int32(-3), np.complex128(-1 + 2j), np.True_]
    assert [(x.dtype, x) for x in np.load("out.npz").values()] == [(x.dtype, x) for x in expected]
    assert "argument k" in compiled("run", f"{file}:echo", "1", "2.5", "1", "True").error


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("3", "f8", 3.0),
        ("0.1", "f4", np.float32(0.1)),
        ("1e3", "i4", 1000),
        ("2+0j", "f8", 2.0),
        ("-inf", "f4", -np.inf),
        ("1", "?", True),
        (str(2**63 - 1), "i8", 2**63 - 1),
        ("2.5", "i8", "not a whole number"),
        ("nan", "i8", "not a whole number"),
        ("-1", "u1", "range of 0 to 255"),
        ("9007199254740993.0", "i8", "in digits"),
        ("16777217", "f4", "would become 16777216"),
        ("1e40", "f4", "too large"),
        ("1e40j", "c8", "too large"),
        ("9" * 400, "f8", "too large"),
        ("1e-60", "f4", "would become 0"),
        ("1j", "f8", "imaginary"),
        ("2", "?", "neither True nor False"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_number_takes_a_dtype_only_without_loss(text, dtype, expected):
    if isinstance(expected, str):
        with pytest.raises(tfc.DTypeError, match=f"argument x .*{expected}"):
            parse_literal(text).as_dtype(np.dtype(dtype), "x")
    else:
        value = parse_literal(text).as_dtype(np.dtype(dtype), "x")
        assert (value, value.dtype) == (expected, dtype)


def test_other_text_is_no_number(cli):
    for text in ("", "2*3", "[1]", "'1'", "None", "3#a.npy", "1in.npy", "(" * 500, "open('made', 'w')"):
        assert "or a number such as" in cli("run", "model.py:idle", text).error
    assert "too large" in cli("run", "model.py:idle", "1e999").error
    for arguments in (["run", "model.py:idle", "--out"], ["bench", "--sizes", "model.py"]):
        assert "is not an option" in cli(*arguments).error
    assert sorted(os.listdir()) == ["model.py", "x.npy"]


def test_a_plain_function_gets_pythons_numbers_and_its_defaults(cli):
    np.savez("named.npz", factor=3.0, shift=0.5)
    assert cli("run", "model.py:power", "x.npy", "3") == ("[ 8., 16.]\n", None)
    assert cli.notes == "tracing\n"
    assert cli("run", "model.py:power", "named.npz", "x.npy", "1").output == "[3.5, 6.5]\n"
    assert "missing a required argument: 'steps'" in cli("run", "model.py:power", "x.npy").error
    assert "too many" in cli("run", "model.py:power", 1, 2, 3, 4).error
    assert "'factor', which is no argument of halve(x)" in cli("run", "model.py:halve", "named.npz").error
    assert "no state['t']" in cli("run", "model.py:step", "x.npy").error
    assert "echo, step, idle" in cli("run", "model.py").error


@pytest.mark.parametrize("file", ["model.vmfb", "model.py"])
def test_a_function_without_results(compiled, file):
    assert compiled("run", f"{file}:step", "x.npy", "1", "-0.5").output == "[0.5, 1.5]\n0.5\n"
    assert compiled.notes == "state['pos'] after the call:\nstate['t'] after the call:\n"
    assert np.load("x.npy").tolist() == [1, 2]
    assert compiled("run", f"{file}:idle", "1") == ("", None)
    assert "returns nothing" in compiled.notes
    Path("old.npz").write_text("old")
    assert "nothing to write" in compiled("run", f"{file}:idle", "1", "-o", "old.npz").error
    assert Path("old.npz").read_text() == "old"


def test_a_result_and_a_change(cli):
    assert not cli("run", "model.py:halve", "x.npy", "-o", "out.npz").error
    assert {name: x.tolist() for name, x in np.load("out.npz").items()} == {"arr_0": 1.5, "x": [0.5, 1]}
    assert not cli("run", "model.py:halve", "x.npy", "-o", "out.npy").error
    assert np.load("out.npy") == 1.5 and "would also hold the new x" in cli.notes


def test_a_run_does_not_replace_what_the_model_reads(cli):
    Path("sub").mkdir()
    Path("model.py").write_text("import os, numpy as np\nos.chdir('sub')\nf = lambda k: k * np.load('../x.npy')")
    assert "would overwrite" in cli("run", "model.py", "2.0", "-o", "x.npy").error
    assert not cli("run", "model.py", "2.0", "-o", "y.npy").error
    assert (np.load("x.npy").tolist(), np.load("y.npy").tolist()) == ([1, 2], [2, 4])


def headings(outcome):
    assert not outcome.error
    return [line.partition(" on ")[0] for line in outcome.output.splitlines() if not line.startswith(" ")]


def test_bench_takes_an_artefact(compiled):
    assert headings(compiled("bench", "model.vmfb", "--size", "n=7", "--seconds", "0")) == [
        "echo(f32[], i32[], c128[], bool[])",
        "step(f64[7], f64[], f64[])",
        "idle(f64[])",
    ]
    assert headings(compiled("bench", "model.vmfb:step", "x.npy", "0", "-1", "--seconds", "0")) == [
        "step(f64[2], f64[], f64[])"
    ]
    for option in (["--grad", "0"], ["--arg", "f64[]"], ["--target", "cpu"], ["--profile"]):
        assert f"{option[0]} needs a Python file" in compiled("bench", "model.vmfb", *option).error


def test_bench_takes_inputs_and_grad(cli):
    assert headings(cli("bench", "model.py:power", "0.5", "3", "--grad", "0", "--seconds", "0")) == [
        "power(0.5, 3)",
        "power_value_and_grad(0.5, 3)",
    ]
    assert "made-up" in cli("bench", "model.py:power", "0.5", "3", "--size", "n=3").error
    assert "finite" in cli("bench", "model.py", "--seconds", "inf").error
