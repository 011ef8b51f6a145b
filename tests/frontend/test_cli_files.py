"""The `tfc` command loses no file and no value, whatever the model does."""

import ast
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_cli import SMALL, command, in_process  # noqa: F401

import tfc
from tfc.frontend.cli.results import write_arrays

TFC = [sys.executable, "-m", "tfc"]
LARGE = np.random.default_rng(0).normal(size=(300, 100))


@pytest.fixture
def cli(command):  # noqa: F811
    Path("model.py").write_text("import tfc\nf = tfc.jit(lambda x: -x, signature='f64[n, m]')")
    assert not command("compile", "model.py").error
    np.savez("in.npz", LARGE)
    return command


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_no_output_replaces_an_input_under_any_name(cli):
    cli("compile", "model.py", "--emit", "tfc", "-o", "m.mlir")
    for arguments, victim in [
        (["run", "model.vmfb", "in.npz"], "in.npz"),
        (["run", "model.vmfb", "in.npz"], "model.vmfb"),
        (["opt", "m.mlir", "--dce"], "m.mlir"),
        (["compile", "model.py"], "model.py"),
    ]:
        os.symlink(victim, soft := f"soft-{victim}.npz")
        os.link(victim, hard := f"hard-{victim}.npz")
        before = contents()
        for name in (victim, soft, hard, f"../{Path.cwd().name}/{victim}"):
            assert "would overwrite" in cli(*arguments, "-o", name).error
        assert contents() == before
    with open("m.mlir") as source:
        assert "would overwrite" in in_process(*TFC[1:], "opt", "-", "-o", "m.mlir", stdin=source).stderr


def test_no_output_replaces_what_the_model_reads(command):  # noqa: F811
    Path("data").mkdir()
    np.save("data/early.npy", 2.0)
    Path("data/late.txt").write_text("3")
    Path("imported_here.py").write_text("")
    Path("not_imported.py").write_text("")
    os.link("imported_here.py", "linked")
    Path("model.py").write_text(
        "import os, numpy as np, tfc, imported_here\nos.chdir('data')\nearly = np.load('early.npy')\n"
        "f = tfc.jit(lambda x: x * early * float(open('late.txt').read()), signature='f64[]')"
    )
    before = contents()
    for name in ("data/early.npy", "data/late.txt", "imported_here.py", "linked", "not_imported.py"):
        assert "would overwrite" in command("compile", "model.py", "--emit", "ad", "-o", name).error
    assert contents() == before


def test_a_recompile_keeps_the_mode_and_the_links(cli):
    os.symlink("real.vmfb", "link.vmfb")
    assert not cli("compile", "model.py", "-o", "link.vmfb").error
    for mode in (0o600, 0o440, 0o775):
        os.chmod("real.vmfb", mode)
        os.utime("real.vmfb", (0, 0))
        assert not cli("compile", "model.py", "-o", "link.vmfb").error
        status = os.stat("real.vmfb")
        assert (stat.S_IMODE(status.st_mode), status.st_mtime > 0, os.readlink("link.vmfb")) == (
            mode,
            True,
            "real.vmfb",
        )
    os.symlink("loop", "loop")
    for name in ("loop", ".", "model.py/out", "x" * 300):
        assert "cannot write" in cli("compile", "model.py", "-o", name).error


def test_the_suffix_of_the_output_tells_the_truth(cli):
    Path("out.csv").write_text("old")
    assert "cannot write a .csv" in cli("run", "model.vmfb", "in.npz", "-o", "out.csv").error
    assert Path("out.csv").read_text() == "old"
    for name in ("OUT.NPY", "out"):
        assert not cli("run", "model.vmfb", "in.npz", "-o", name).error
    np.testing.assert_array_equal([np.load("OUT.NPY"), np.load("out")["arr_0"]], [-LARGE, -LARGE])
    write_arrays(Path("named.npz"), named := {"file": np.array(1), "p['w']": np.array(2)})
    assert dict(np.load("named.npz")) == named
    with pytest.raises(tfc.ArgumentError, match="holds one array"):
        write_arrays(Path("named.npy"), named)


@pytest.mark.slow
def test_a_pipe_gets_every_digit_of_every_value(cli):
    np.testing.assert_array_equal(ast.literal_eval(cli("run", "model.vmfb", "in.npz").output), -LARGE)
    np.save("long.npy", long := np.arange(2e6).reshape(1, -1) / 3)
    np.testing.assert_array_equal(json.loads(cli("run", "model.vmfb", "long.npy").output), -long)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["run", "model.vmfb", "in.npz"], ["inspect", "model.vmfb"]])
def test_standard_output_that_fails(cli, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as closed, open("in.npz") as read_only:
        ends = [subprocess.run([*TFC, *arguments], stdout=out, stderr=subprocess.PIPE) for out in (closed, read_only)]
    assert [(end.returncode, end.stderr.partition(b": Bad")[0]) for end in ends] == [
        (141, b""),
        (1, b"tfc.ArtifactError: cannot write to standard output"),
    ]


def test_dev_stdout_appends(cli):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([*TFC, "compile", "model.py", "--emit", "tfc", "-o", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\nmodule")


def test_a_model_that_moves_and_parses_its_arguments(command, monkeypatch):  # noqa: F811
    monkeypatch.setenv("TFC_CACHE_DIR", "cache")
    Path("sub").mkdir()
    Path("sub/model.py").write_text(
        "import argparse, os\nos.chdir(os.path.dirname(__file__))\nassert os.path.exists(__file__)\n"
        f"argparse.ArgumentParser().parse_args()\n{SMALL}"
    )
    for arguments in (["compile"], ["compile", "-o", "out.vmfb"], ["bench", "--seconds", "0"]):
        assert not command(*arguments, "sub/model.py").error
    assert (sorted(os.listdir()), sorted(os.listdir("sub"))) == (
        ["cache", "out.vmfb", "sub"],
        ["model.py", "model.vmfb"],
    )


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("top", "inits", "check"),
    [
        ("physics", True, "import physics.shared as same; assert same is shared"),
        ("json", True, ""),
        ("model", True, ""),
        ("my v1.0", False, ""),
    ],
)
def test_a_model_that_imports_relatively(tmp_path, top, inits, check):
    (folder := tmp_path / top / "inner").mkdir(parents=True)
    if inits:
        (folder.parent / "__init__.py").touch()
        (folder / "__init__.py").write_text("from .model import f")
    (folder.parent / "shared.py").write_text("A = 2.0")
    (folder / "near.py").write_text("B = 3.0")
    (folder / "model.py").write_text(
        f"import tfc, near\nfrom .. import shared\nfrom .near import B\n{check}\n"
        "f = tfc.jit(lambda x: x * (shared.A * B * near.B), signature='f64[]')"
    )
    run = in_process("-W", "error::ImportWarning", *TFC[1:], "compile", "model.py", "--emit", "tfc", cwd=folder)
    assert "1.8" in run.stdout, run.stderr
