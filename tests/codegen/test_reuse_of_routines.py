"""A program links the machine code of the large routines that an earlier one has compiled."""

import tempfile

import numpy as np
import pytest
from support.matrices import random

import tfc
from tfc.codegen import reuse
from tfc.codegen.toolchain import cache
from tfc.frontend.jit.export import export
from tfc.runtime.device import CPU

pytestmark = pytest.mark.skipif(CPU.archs == ["aarch64"], reason="only x86 reuses routines")


@pytest.fixture(autouse=True)
def linked(tmp_path, monkeypatch):
    """For each compile, how many object files it has linked."""
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path / "cache"))
    counts, compile_with_objects = [], reuse.compile_with_objects

    def counted(text, target, objects):
        counts.append(len(objects))
        return compile_with_objects(text, target, objects)

    monkeypatch.setattr(reuse, "compile_with_objects", counted)
    return counts


def assert_as_numpy(f, shape, dtype="f8", **options):
    compiled, a = tfc.jit(f, **options), random(shape, dtype)
    for _ in range(2):
        np.testing.assert_allclose(compiled(a), f(a), rtol=0, atol=1e-11 * abs(f(a)).max())


def test_routines_come_from_several_earlier_programs(linked):
    assert_as_numpy(lambda a: a @ a, (9, 9))
    assert_as_numpy(lambda a: a.T, (200, 150))
    assert_as_numpy(lambda a: a @ a + 1, (300, 300))
    assert_as_numpy(lambda a: np.concatenate([(a @ a).ravel(), a.T.ravel()]), (130, 130), dynamic=True)
    assert linked[0] == 0 and linked[2] >= 1 and linked[3] >= 2


def test_a_loop_and_a_factorisation_reuse_theirs(linked):
    def powers(a):
        for _ in range(40):
            a = np.linalg.qr(a @ a + a)[0] + a / 9
        return a

    assert_as_numpy(lambda a: np.linalg.qr(a)[1], (50, 40), "c16")
    assert_as_numpy(lambda a: np.linalg.qr(a @ a.T)[0], (70, 90), "c16")
    for side in (33, 34):
        a = random((side, side))
        assert np.array_equal(tfc.jit(powers)(a), tfc.jit(lambda a: powers(a) * 2)(a) / 2)
    assert linked[1] >= 1 and linked[-1] >= 1


def test_another_dtype_or_arch_shares_no_product(linked):
    assert_as_numpy(lambda a: a @ a, (9, 9), arch=CPU.archs[0])
    assert_as_numpy(lambda a: a @ a, (9, 9), "c16", arch=CPU.archs[0])
    assert_as_numpy(lambda a: a @ a, (9, 9), arch=CPU.archs[-1])
    assert not any(linked)


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_an_object_file_that_is_lost_or_damaged_costs_a_compile(linked, harm):
    assert_as_numpy(lambda a: a @ a, (9, 9))
    (kept,) = (path for path, _ in cache.entries() if path.read_bytes()[32:36] == b"\x7fELF")
    harm(kept)
    assert_as_numpy(lambda a: a @ a + 1, (9, 9))
    assert_as_numpy(lambda a: a @ a + 2, (9, 9))
    assert linked == [0, 0, 1]


def test_an_artefact_is_the_same_whatever_the_cache_holds():
    f = tfc.jit(lambda a: a @ a, signature="f64[n, n]")
    first, _ = export({"f": f}, f.target).binary()
    cache.clear()
    assert_as_numpy(lambda a: a @ a + 1, (9, 9))
    assert export({"f": f}, f.target).binary()[0] == first


def test_a_folder_for_temporary_files_whose_name_a_shell_would_split(tmp_path, monkeypatch):
    (folder := tmp_path / "last year's runs (1)").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert_as_numpy(lambda a: a @ a, (9, 9))
    assert_as_numpy(lambda a: a @ a + 1, (9, 9))
    assert not list(folder.iterdir())


def test_a_routine_that_an_earlier_program_never_called():
    def running_sums(a):
        sums = np.zeros(len(a))
        for i in range(len(a)):
            sums[i] = a[i, :i].sum()  # Too short to share among threads, which only LLVM finds out.
        return sums

    assert_as_numpy(running_sums, (70, 70))
    assert_as_numpy(running_sums, (70, 70), signature="f64[n, n]")
