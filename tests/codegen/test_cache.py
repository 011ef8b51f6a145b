"""The disk cache, and a compiler that misbehaves."""

import errno
import importlib.metadata
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import tfc
from tfc.codegen.toolchain import cache, compiler, tally
from tfc.codegen.toolchain.target import find_target
from tfc.frontend.driver import compilation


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
    entries = []
    for seed, ending in [("1", ""), ("2", "tfc.codegen.toolchain.compiler.compiler_path = None")]:
        program = script.replace("\n", f"\n{ending}\n", 1)
        subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
        entries.append(set(folder.iterdir()))
    assert entries[0] and entries[0] == entries[1]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]])
def test_a_corrupt_entry_costs_one_compile(folder, compiles, damage):
    use()
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    use()
    use()
    assert len(compiles) == 2


def test_a_folder_that_cannot_be_written_costs_only_compiles(folder, compiles):
    folder.write_text("a file, since permissions do not stop root")
    use()
    use()
    assert len(compiles) == 2


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_still_serves_its_entries(folder, monkeypatch, code):
    def refuse(*arguments, **options):
        raise OSError(code, os.strerror(code))

    cache.write("old", b"kept")
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(os, "replace" if code == errno.ENOSPC else "open", refuse)
    cache.write("new", b"lost")
    assert (cache.read("old"), cache.read("new"), os.listdir(folder)) == (b"kept", None, ["old.module"])


def test_a_kill_during_a_write_keeps_the_old_entry_and_its_draft_is_swept(folder):
    cache.write("a", b"old")
    script = (
        "import resource, signal; from tfc.codegen.toolchain import cache\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
        "cache.write('a', bytes(1000))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGXFSZ
    (draft,) = folder.glob(".*")
    assert (draft.stat().st_size, cache.read("a")) == (500, b"old")
    cache.write("b", b"")
    assert draft.exists(), "it could be that of a process which is still writing"
    os.utime(draft, (0, 0))
    cache.write("b", b"")
    assert sorted(os.listdir(folder)) == ["a.module", "b.module"]


def test_eight_processes_write_evict_and_clear_at_once(folder):
    script = (
        "import multiprocessing; from tfc.codegen.toolchain import cache\n"
        "cache.MAX_BYTES = 350_000\n"
        "def work(step):\n"
        "    key = str(step % 5)\n"
        "    cache.write(key, key.encode() * 100_000) if step % 50 else cache.clear()\n"
        "    assert cache.read(key) in (None, key.encode() * 100_000)\n"
        "    return cache.read(key) is not None\n"
        "with multiprocessing.get_context('fork').Pool(8) as pool:\n"
        "    assert any(pool.map(work, range(400)))\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
    assert len(os.listdir(folder)) == len(cache.entries()) <= 3


def test_entries_are_private_and_those_that_others_could_write_are_ignored(folder, monkeypatch):
    cache.write("a", b"code")
    (entry,) = folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, entry)] == [0o700, 0o600]
    entry.chmod(0o666)
    assert cache.read("a") is None
    cache.write("a", b"code")
    assert cache.read("a") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert cache.read("a") is None


def test_the_key_holds_the_program_the_flags_the_processor_and_the_version(monkeypatch):
    def key(text="a", arch="x86-64-v2"):
        return compiler.cache_key(text, find_target("cpu", arch))

    keys = {key(), key(), key("b"), key(arch="x86-64-v3")}
    monkeypatch.setattr(compiler, "_FLAGS", ())
    keys.add(key())
    monkeypatch.setattr(importlib.metadata, "version", lambda package: "0")
    assert len(keys | {key()}) == 5


def test_the_entry_used_longest_ago_is_evicted(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        cache.write(key, bytes(1000))
        os.utime(next(folder.glob(f"{key}.*")), (age, age))
    cache.read("a")
    cache.write("c", bytes(1000))
    assert [key for key in "abc" if cache.read(key)] == ["a", "c"]


@pytest.fixture
def large(monkeypatch):
    """A cache that holds 200 entries of `ENTRY`. Gives a list with one item for each time that they are all listed."""
    listings, entries = [], cache.entries
    monkeypatch.setattr(cache, "MAX_BYTES", 200 * 2000)
    monkeypatch.setattr(cache, "entries", lambda: listings.append(None) or entries())
    for i in range(100):
        cache.write(cache.key_of("old", str(i)), ENTRY)
    listings.clear()
    return listings


ENTRY = bytes(2000 - 32)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("*.module"))


def test_a_large_cache_is_seldom_listed_and_keeps_its_cap(folder, large):
    for i in range(400):
        cache.write(cache.key_of(str(i)), ENTRY)
        assert size_of(folder) <= cache.MAX_BYTES
    assert 0 < len(large) <= 400 / 15
    assert size_of(folder) >= 0.85 * cache.MAX_BYTES
    assert cache.read(cache.key_of("399")) == ENTRY
    cache.clear()
    assert os.listdir(folder) == []


def test_processes_share_the_tally(folder, large):
    script = (
        "import multiprocessing; from tfc.codegen.toolchain import cache\n"
        f"cache.MAX_BYTES = {cache.MAX_BYTES}\n"
        f"def work(step): cache.write(cache.key_of(str(step)), bytes({len(ENTRY)}))\n"
        "with multiprocessing.get_context('fork').Pool(8, maxtasksperchild=1) as pool:\n"
        "    pool.map(work, range(400), 10)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
    assert 0 < size_of(folder) <= cache.MAX_BYTES


def test_a_lost_tally_and_an_interrupted_sweep_are_made_good(folder, large, monkeypatch):
    (folder / tally.NAME).unlink()
    monkeypatch.setattr(cache, "MAX_BYTES", 80 * 2000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "entries", lambda: signal.raise_signal(signal.SIGINT))
        cache.write("a", ENTRY)
    cache.write("b", ENTRY)
    assert 0 < size_of(folder) <= cache.MAX_BYTES


@pytest.mark.parametrize("kind", ["file", "link"])
def test_another_file_in_the_place_of_the_tally_is_left_alone(folder, large, monkeypatch, kind):
    (mine := folder / tally.NAME).unlink()
    if kind == "link":
        mine.symlink_to("notes")
    mine.write_text("mine")
    mine.chmod(0o644 if kind == "file" else 0o600)
    monkeypatch.setattr(cache, "MAX_BYTES", 80 * 2000)
    cache.write("a", ENTRY)
    assert size_of(folder) == cache.MAX_BYTES
    cache.clear()
    assert mine.read_text() == "mine"


def test_old_drafts_that_fill_the_disk_make_room(folder, large, monkeypatch):
    def write_if_room(*arguments, write=cache.write_atomically, **options):
        if draft.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(*arguments, **options)

    (draft := folder / f".{'a' * 32}.tfc-draft").touch()
    os.utime(draft, (0, 0))
    monkeypatch.setattr(cache, "write_atomically", write_if_room)
    cache.write("a", ENTRY)
    assert cache.read("a") == ENTRY


@pytest.mark.parametrize("removal", ["clear", "evict"])
def test_only_what_tfc_wrote_is_removed(folder, tmp_path, monkeypatch, removal):
    for name in ("whole", "damaged", "copied"):
        cache.write(cache.key_of(name), bytes(100))
    (folder / f"{cache.key_of('damaged')}.module").write_bytes(b"")
    (folder / f"{cache.key_of('copied')}.module").chmod(0o644)
    foreign = ["thesis.module", f"{'a' * 64}.module", "notes.tfc-draft", ".notes.tfc-draft"]
    for name in foreign:
        (folder / name).write_text("mine")
        (folder / name).chmod(0o644 if name[0] == "a" else 0o600)
        os.utime(folder / name, (0, 0))
    (folder / "folder.module").mkdir()
    (folder / f"{'b' * 64}.module").symlink_to("thesis.module")
    assert len(cache.entries()) == 3
    if removal == "clear":
        cache.clear()
    else:
        monkeypatch.setattr(cache, "MAX_BYTES", 140)
        cache.write(cache.key_of("too large to keep"), bytes(140))
    assert sorted(os.listdir(folder)) == sorted([*foreign, "folder.module", f"{'b' * 64}.module"])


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


def test_the_key_of_a_trace_follows_every_source_file():
    sources = list(Path(tfc.__file__).parent.rglob("*.py"))
    assert any(file.match("codegen/cpu/*") for file in sources)
    assert [file for file in sources if repr(str(file)) not in compilation._INSTALLATION] == []
