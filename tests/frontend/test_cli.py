"""The `tfc` command, and `tfc.load`."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import tfc
from tfc.frontend.cli import main

MODEL = """
import dataclasses, numpy as np, tfc
from neighbour import SCALE
print("loading")
TABLE = np.arange(1000.0)

@dataclasses.dataclass
class Summary:
    total: object
    parts: object

@tfc.jit(signature=("f64[d]", "f64[n, d]"))
def loss(w, x):
    return SCALE * tfc.sum((x @ w) ** 2)

@tfc.jit(signature=({"w": "f64[d]", "b": "f64[m]"}, "f64[]"))
def résumé(p, k=2.0):
    total = p["w"] + p["b"]
    return Summary(total * k, {"table": (TABLE * k).sum(), "none": None})

@tfc.jit
def unsigned(x):
    return x

def plain(x, y):
    return x * y

if __name__ == "__main__":
    raise SystemExit("run as a script")
"""
SMALL = "import tfc\n@tfc.jit(signature='f64[n]')\ndef f(x):\n    return tfc.sum(x * x)\n"
W, X = np.array([1.0, 2.0]), np.arange(6.0).reshape(3, 2)
LOSS, GRADIENT = 3 * ((X @ W) ** 2).sum(), 6 * X.T @ X @ W


class Outcome(NamedTuple):
    output: str
    error: object


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `tfc` in this process, in an empty folder. Any exception but an exit fails the test.

    `command.notes` is what the last run wrote to standard error.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tfc", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        sys.modules.pop("model", None)
        output, run.notes = capsys.readouterr()
        return Outcome(output, exit.value.code or None)

    return run


def in_process(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "mes modèles: 1" / "my model.py"
    path.parent.mkdir()
    path.write_text(MODEL, encoding="utf-8")
    path.with_name("neighbour.py").write_text("SCALE = 3.0")
    return path


@pytest.fixture(scope="module")
def artifact(model):
    run = in_process("-m", "tfc", "compile", model)
    assert (run.returncode, "loading" in run.stdout) == (0, False), run.stderr
    return model.with_suffix(".vmfb")


def test_every_function_with_a_full_signature_is_compiled(artifact):
    loaded = tfc.load(artifact)
    assert sorted(loaded) == ["loss", "résumé"]
    assert loaded.loss(W, x=X).item() == LOSS
    summary = loaded["résumé"]({"b": W, "w": [3.0, 4.0]}, 2)
    assert summary.total.tolist() == [8, 12]
    assert (summary.parts["table"].item(), summary.parts["none"]) == (999_000, None)
    assert not hasattr(loaded, "unsigned")


def test_a_loaded_function_checks_its_arguments_and_its_guards(artifact):
    loaded = tfc.load(artifact)
    with pytest.raises(tfc.ShapeError, match="break the signature"):
        loaded.loss(W, X.T)
    with pytest.raises(tfc.DTypeError, match="argument w"):
        loaded.loss(W.astype("f4"), X)
    with pytest.raises(tfc.ShapeError, match=r"(?s)d = 2, m = 1.*mes modèles: 1/my model.py:18"):
        loaded["résumé"]({"w": W, "b": W[:1]}, 1.0)


@pytest.mark.slow
def test_loading_does_not_import_the_compiler(artifact):
    script = "import sys, tfc; print(tfc.load(sys.argv[1]).loss([1.0], [[2.0]]), 'iree.compiler' in sys.modules)"
    assert in_process("-c", script, artifact).stdout == "12.0 False\n"


def test_grad_adds_a_function(command, model):
    np.savez("in.npz", W, X)
    assert not command("compile", f"{model}:loss", "--grad", "0", "-o", "out.vmfb").error
    assert float(command("run", "out.vmfb", "in.npz").output) == LOSS
    assert command("run", "out.vmfb:loss_value_and_grad", "in.npz", "-o", "out.npz") == ("", None)
    with np.load("out.npz") as results:
        assert [array.tolist() for array in results.values()] == [LOSS, GRADIENT.tolist()]


def test_arg_gives_a_plain_function_a_signature(command, model):
    assert not command(
        "compile", f"{model}:plain", "--arg", "f32[]", "--arg", "f32[]", "--grad", "0,1", "-o", "p"
    ).error
    value, (dx, dy) = tfc.load("p").plain_value_and_grad(2.0, 5.0)
    assert (value.item(), dx.item(), dy.item(), dx.dtype) == (10, 5, 2, np.float32)


@pytest.mark.parametrize(
    ("stage", "mark"), [("tfc", "tfc.vjp"), ("ad", "tfc.dot"), ("stablehlo", "dot_general"), ("iree", "executable")]
)
def test_emit_prints_a_stage(command, model, stage, mark):
    text = command("compile", f"{model}:loss", "--grad", "0", "--emit", stage).output
    assert mark in text and "loading" not in text


def test_emitted_text_goes_through_opt(command, model):
    command("compile", model, "--emit", "tfc", "-o", "m.mlir")
    assert command("opt", "m.mlir") == (Path("m.mlir").read_text(encoding="utf-8"), None)
    passes = ["--differentiate", "--shape-guards", "--fold", "--simplify", "--cse", "--dce", "--lower-to-stablehlo"]
    assert "dot_general" in command("opt", "m.mlir", *passes).output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_model_saved_on_windows(command, encoding):
    header = "# coding: latin-1\n" * (encoding == "latin-1")
    Path("model.py").write_text(f"{header}# é\n{SMALL}", encoding=encoding, newline="\r\n")
    assert "tfc.mul" in command("compile", "model.py", "--emit", "tfc").output


@pytest.mark.parametrize(
    ("source", "arguments", "expected"),
    [
        (None, [], ["ModelError", "no file model.py"]),
        ("", [], ["ModelError", "no jitted function", "--arg"]),
        ("x = 1\ndef f(:\n", [], ["ModelError", "SyntaxError", "model.py:2"]),
        ("\nimport not_installed\n", [], ["ModelError", "not_installed", "model.py:2"]),
        ("import sys\nsys.exit(0)\n", [], ["ModelError", "SystemExit", "model.py:2"]),
        ("\0", [], ["ModelError", "null bytes"]),
        (SMALL.replace("x * x", "y"), [], ["ModelError", "NameError", "model.py:4"]),
        (SMALL.replace("x * x", "x if x[0] else x.sum()"), [], ["MismatchError", "model.py:4"]),
        (SMALL.replace("f64[n]", "f64[n"), [], ["SignatureError", "model.py:2"]),
        (SMALL.replace("tfc.sum", ""), ["--grad", "0"], ["NonScalarGradError", "f returns f64[n]"]),
        (SMALL, ["--grad", "1"], ["ArgumentError", "1 positional"]),
        (SMALL, ["--grad", "x"], ["ArgumentError", "--grad 0,1"]),
        (SMALL, ["--arg", "f32[n]"], ["DTypeError", "f32[n]"]),
        (SMALL, ["--emit", "pdf"], ["ArgumentError", "stablehlo"]),
        (SMALL, ["--target", "abacus"], ["DeviceError", "cpu"]),
        (SMALL, ["--emit", "ad", "-o", "model.py"], ["ArtifactError", "would overwrite"]),
        (SMALL, ["--emit", "ad", "-o", "missing/out"], ["ArtifactError", "cannot write"]),
    ],
)
def test_a_failed_compile_says_why_and_keeps_the_old_output(command, source, arguments, expected):
    if source is not None:
        Path("model.py").write_text(source)
    Path("model.vmfb").write_text("old")
    files = sorted(os.listdir())
    error = command("compile", "model.py", *arguments).error
    assert [part for part in expected if part not in error] == [], error
    assert "site-packages" not in error
    assert (Path("model.vmfb").read_text(), sorted(os.listdir())) == ("old", files)


def test_an_error_has_no_traceback_and_a_non_zero_status(model):
    run = in_process("-m", "tfc", "compile", f"{model}:los")
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "tfc.ModelError" in run.stderr and "loss" in run.stderr


def test_arrays_as_people_save_them(command, artifact):
    np.save("w.npy", W.astype(">f8"))
    np.save("x 1.npy", np.asfortranarray(X))
    np.savez_compressed("named.npz", x=X, w=W)
    np.savez("only x.npz", x=X)
    for inputs in (["w.npy", "x 1.npy"], ["named.npz"], ["only x.npz", "w.npy"]):
        assert float(command("run", f"{artifact}:loss", *inputs).output) == LOSS
    command("run", f"{artifact}:loss", "named.npz", "-o", "out.npy")
    assert np.load("out.npy") == LOSS


def test_unnamed_arrays_go_by_their_numbers(command):
    Path("model.py").write_text("def digits(*xs):\n    return sum(x * 10**i for i, x in enumerate(xs))")
    command("compile", "model.py:digits", *["--arg", "i64[]"] * 11)
    # As a zip tool stores them, with arr_10 before arr_2.
    np.savez("entrée.npz", **dict(sorted((f"arr_{i}", np.array(i % 9 + 1, ">i8")) for i in range(11))))
    assert command("run", "model.vmfb", "entrée.npz") == ("21987654321\n", None)


def test_names_from_user_code_stay_text(command):
    name = '"} : () -> () // \\22 %0 {0} {x $(touch made) `touch made` \n --help é'
    folder = Path(f"-{name.replace('/', '')}")
    folder.mkdir()
    (folder / "-o.py").write_text(
        "import tfc\n"
        f"def f(p):\n    return {{{name!r}: p[{name!r}][3]}}\n"
        f"f.__name__ = {name!r}\n"
        f"f.__code__ = f.__code__.replace(co_name={name!r})\n"
        f"globals()[{name!r}] = tfc.jit(f, signature=({{{name!r}: 'f64[χ]'}},))\n",
        encoding="utf-8",
    )
    assert not command("compile", "-o", "out.vmfb", "--", folder / "-o.py").error
    loaded = tfc.load("out.vmfb")[name]
    assert loaded({name: np.arange(4.0)})[name].item() == 3
    with pytest.raises(IndexError) as caught:
        loaded({name: np.arange(2.0)})
    assert caught.value.where == (str(folder / "-o.py"), 3, name)
    for target in ("cpu", "vulkan", "cuda"):
        arch = "sm_80 --iree-hal-dump-executable-files-to=made"
        assert "DeviceError" in command("compile", "--target", target, "--arch", arch, "--", folder / "-o.py").error
    assert sorted(os.listdir()) == [folder.name, "out.vmfb"]


def test_bad_array_files(command, artifact):
    np.save("w.npy", W)
    np.save("single.npy", X.astype("f4"))
    np.save("objects.npy", np.array([None]))
    np.save("words.npy", np.array(["a"]))
    np.savez("other.npz", data=X)
    np.savetxt("x.csv", X)
    Path("empty.npy").touch()
    Path("short.npy").write_bytes(Path("w.npy").read_bytes()[:-4])
    Path("short.npz").write_bytes(Path("other.npz").read_bytes()[:-30])
    with zipfile.ZipFile("text.npz", "w") as archive:
        archive.writestr("x", "1, 2")
    unreadable = ["missing.npy", ".", "objects.npy", "x.csv", "empty.npy", "short.npy", "short.npz", "text.npz"]
    expected = {name: f"ArtifactError: cannot read {name}" for name in unreadable}
    expected |= {"single.npy": "x is f32[3, 2]", "words.npy": "argument x", "other.npz": "'data'", "w.npy": "f64[n, d]"}
    for name, message in expected.items():
        assert message in command("run", f"{artifact}:loss", "w.npy", name).error
    assert "takes 2 arrays or numbers, and was given 1" in command("run", f"{artifact}:loss", "w.npy").error
    assert "Name one" in command("run", artifact).error
    assert "It has loss" in command("run", f"{artifact}:los").error


def test_a_damaged_artifact_is_refused(command, artifact):
    whole = artifact.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(0, len(whole), len(whole) // 20)]
    for damaged in [b"", whole[:100], whole[:-1], whole[1:], whole + b"\n", MODEL.encode(), *flipped]:
        Path("bad.vmfb").write_bytes(damaged)
        assert command("run", "bad.vmfb").error.startswith("tfc.ArtifactError: bad.vmfb")
    assert "cannot read" in command("run", "missing.vmfb").error


def test_opt_refuses_what_it_cannot_read(command):
    Path("wide.mlir").write_text("module {}", encoding="utf-16")
    assert "not UTF-8" in command("opt", "wide.mlir").error
    assert "cannot read" in command("opt", "missing.mlir").error
    assert "--cse" in command("opt", "wide.mlir", "--csa").error


def test_cache_info_and_clear(command, monkeypatch):
    monkeypatch.setenv("TFC_CACHE_DIR", "cache")
    assert "entries: 0" in command("cache", "info").output
    Path("model.py").write_text(SMALL)
    command("compile", "model.py")
    assert "entries: 2" in command("cache", "info").output
    Path("cache/notes.txt").touch()
    assert not command("cache", "clear").error
    assert os.listdir("cache") == ["notes.txt"]


def test_bench_times_a_function_at_the_sizes_given(command):
    Path("model.py").write_text(SMALL)
    heading, first, later = command("bench", "model.py", "--size", "n=7", "--seconds", "0").output.splitlines()
    assert heading.startswith("f(f64[7]) on ") and "first call" in first and "1 more: median" in later
    for setting in ("m=3", "n=-1", "n"):
        assert "The names are: n" in command("bench", "model.py", "--size", setting).error
    assert "LimitError" in command("bench", "model.py", "--size", f"n={10**19}").error
