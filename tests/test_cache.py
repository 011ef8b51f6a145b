"""The disk cache, and a compiler that misbehaves."""

import os
import subprocess
import sys

import pytest

import tfc
from tfc.codegen import cache, compiler


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """One entry for each start of the compiler."""
    starts, path = [], compiler.compiler_path()
    monkeypatch.setattr(compiler, "compiler_path", lambda: starts.append(path) or path)
    return starts


def use():
    f = tfc.jit(lambda x: x + 1)
    assert f(1.0).item() == 2
    assert f.compile_count == 1


def test_a_second_process_compiles_nothing(folder):
    script = (
        "import numpy as np, tfc\n"
        "f = tfc.grad(lambda x, y, z: tfc.sum(tfc.where(x > 0, x * y + z, 0.0)), (0, 1, 2))\n"
        "assert tfc.jit(f, dynamic=True)(*np.ones((3, 2)))[0].tolist() == [1, 1]\n"
    )
    for seed, ending in [("1", ""), ("2", "tfc.codegen.compiler.compiler_path = None")]:
        program = script.replace("\n", f"\n{ending}\n", 1)
        subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]])
def test_a_corrupt_entry_costs_one_compile(folder, compiles, damage):
    use()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    use()
    use()
    assert len(compiles) == 2


def test_a_folder_that_cannot_be_written_costs_only_compiles(folder, compiles):
    folder.write_text("a file, since permissions do not stop root")
    use()
    use()
    assert len(compiles) == 2


def test_the_entry_used_longest_ago_is_evicted(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        cache.write(key, bytes(1000))
        os.utime(next(folder.glob(f"{key}.*")), (age, age))
    cache.read("a")
    cache.write("c", bytes(1000))
    assert [key for key in "abc" if cache.read(key)] == ["a", "c"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("kill -KILL $$", "crashed"),
        ("echo bad input >&2; exit 1", "failed:\nbad input"),
        ("exit 0", "failed"),
        ("exec sleep 60", "did not finish in 0.5 s"),
        (None, "did not start"),
    ],
)
def test_a_failing_compiler_is_an_error_and_the_function_lives(tmp_path, monkeypatch, script, message):
    stand_in, f = tmp_path / "iree-compile", tfc.jit(lambda x: x + 1)
    if script:
        stand_in.write_text(f"#!/bin/sh\n{script}\n")
        stand_in.chmod(0o700)
    with monkeypatch.context() as patch, pytest.raises(tfc.CompileError, match=message):
        patch.setattr(compiler, "compiler_path", lambda: str(stand_in))
        patch.setenv("TFC_COMPILE_TIMEOUT", "0.5" if "sleep" in str(script) else "60")
        f(1.0)
    assert (f.compile_count, cache.entries()) == (0, [])
    assert f(1.0).item() == 2


@pytest.mark.parametrize("setting", ["soon", "0", "-1", "nan"])
def test_a_malformed_timeout_is_refused(monkeypatch, setting):
    monkeypatch.setenv("TFC_COMPILE_TIMEOUT", setting)
    with pytest.raises(tfc.ArgumentError, match="TFC_COMPILE_TIMEOUT"):
        use()
