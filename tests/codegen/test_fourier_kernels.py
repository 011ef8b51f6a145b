"""The CPU's Fourier kernels, against NumPy's transforms in long double."""

import functools
import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.fft
from support.spectra import assert_accurate, error_of, random, widened

import tfc
from tfc.codegen.cpu.fourier import tables
from tfc.codegen.cpu.fourier.subroutines import Machine
from tfc.codegen.toolchain.compiler import compile_module
from tfc.codegen.toolchain.target import find_target
from tfc.runtime.cpu import supported_archs

NAMES = {"float32": "f32", "float64": "f64"}
BEST_ARCH = supported_archs()[-1]
NORMS = ("backward", "ortho", "forward")
# Every short length, and both sides of each limit between two ways.
LENGTHS = [*range(1, 140), 143, 243, 254, 256, 257, 262, 512, 513, 1000, 1024, 1536, 2187, 4096, 4097, 4099]
LONG_LENGTHS = [8190, 8192, 8198, 127**2, 2 * 127**2, 32767, 32768, 32771, 3**10, 65536, 2 * 32771]

each_arch = pytest.mark.parametrize("arch", supported_archs())
each_precision = pytest.mark.parametrize("real", NAMES)


def all_kinds(xp, z, x):
    """The spectrum for `irfft` has imaginary parts that it must ignore."""
    n = x.shape[1]
    return xp.fft.fft(z), xp.fft.ifft(z), xp.fft.rfft(x), xp.fft.irfft(z[:, : n // 2 + 1], n)


@functools.cache
def for_any_shape(real, arch):
    """Along the rows of its first two arguments, and then along the columns of the others."""
    z, x = f"c{2 * int(real[-2:])}", NAMES[real]
    return tfc.jit(
        lambda z, x, z_columns, x_columns: (all_kinds(tfc, z, x), all_kinds(tfc, z_columns.T, x_columns.T)),
        signature=(f"{z}[a, b]", f"{x}[a, b]", f"{z}[b, a]", f"{x}[b, a]"),
        arch=arch,
    )


def in_both_layouts(z, x, arch=BEST_ARCH):
    return for_any_shape(x.dtype.name, arch)(z, x, z.T.copy(), x.T.copy())


@each_arch
@each_precision
def test_one_compile_serves_every_length(arch, real):
    rng = np.random.default_rng(0)
    shapes = [(int(rng.integers(*lines)), n) for n in LENGTHS for lines in ((1, 4), (4, 24))]
    long = [(9, 8192), (9, 8198), *((1 + n % 2, n) for n in LONG_LENGTHS)]
    # Each arch takes its turn at the long ones, whose references take long.
    for shape in shapes + long[supported_archs().index(arch) :: len(supported_archs())]:
        z, x = random(rng, shape, real), random(rng, shape, real, is_complex=False)
        exact = all_kinds(np, widened(z), widened(x))
        for layout, results in enumerate(in_both_layouts(z, x, arch)):
            for kind, pair in enumerate(zip(results, exact, strict=True)):
                assert_accurate(*pair, (layout, kind, shape))
    assert for_any_shape(real, arch).compile_count == 1


def random_case(rng, real):
    """A transform of a view that is cut, reversed and transposed, with its operand."""
    name, rank = rng.choice(["fftn", "ifftn", "rfftn", "irfftn"]), rng.integers(1, 5)
    lengths = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 22, 33] + [49, 64, 131, 150] * int(rank < 3) * 2
    shape = rng.choice([600, 1001, 1048, 2048, 2187, 4099] if rank == 1 else lengths, rank).tolist()
    steps, order = rng.choice([1, 1, 1, -1, 2], rank).tolist(), rng.permutation(rank).tolist()
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    sizes, norm = [shape[order[axis]] for axis in axes], str(rng.choice(NORMS))
    window = tuple(slice(None, 0, -1) if step < 0 else slice(1, None, step) for step in steps)
    x = random(rng, [1 + n * abs(step) for n, step in zip(shape, steps)], real, name != "rfftn")
    return lambda xp, x: getattr(xp.fft, name)(x[window].transpose(order), sizes, axes, norm), x, len(axes)


@each_arch
@each_precision
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_random_axes_and_layouts(arch, real, is_symbolic):
    rng = np.random.default_rng([supported_archs().index(arch), int(real[-2:]), is_symbolic])
    formulas, operands, ranks = zip(*(random_case(rng, real) for _ in range(3 if is_symbolic else 8)))
    signature = [
        f"{x.dtype.kind}{8 * x.itemsize}[{', '.join(f'n{i}_{axis}' for axis in range(x.ndim))}]"
        for i, x in enumerate(operands)
    ]
    compiled = tfc.jit(
        lambda *xs: [formula(tfc, x) for formula, x in zip(formulas, xs)],
        signature=signature if is_symbolic else None,
        arch=arch,
    )
    for i, found in enumerate(compiled(*operands)):
        assert_accurate(found, formulas[i](np, widened(operands[i])), i, ranks[i])


@pytest.mark.parametrize("shape", [(3, 3**10), (40, 1000), (1, 65_537)])
def test_large_static_lengths(shape):
    """The tables of the last are too large for constants."""
    rng = np.random.default_rng(1)
    z, x = random(rng, shape), random(rng, shape, is_complex=False)
    for kind, pair in enumerate(
        zip(tfc.jit(lambda z, x: all_kinds(tfc, z, x))(z, x), all_kinds(np, widened(z), widened(x)))
    ):
        assert_accurate(*pair, kind)


def test_a_broadcast_and_an_empty_batch():
    compiled = tfc.jit(
        lambda z, like: tfc.fft.fft2(tfc.broadcast_to(z, like.shape)), signature=("c128[n]", "f64[a, b, n]")
    )
    z = random(np.random.default_rng(2), (12,))
    assert_accurate(compiled(z, np.ones((3, 10, 12))), np.fft.fft2(np.broadcast_to(widened(z), (3, 10, 12))), "", 2)
    assert compiled(z, np.ones((0, 10, 12))).shape == (0, 10, 12)


@each_precision
def test_errors_are_about_those_of_pocketfft(real):
    rng = np.random.default_rng(3)
    for n in (64, 127, 1000, 2187, 4099, 1 << 16):
        z, x = random(rng, (8192 // n + 1, n), real), random(rng, (8192 // n + 1, n), real, is_complex=False)
        results = in_both_layouts(z, x)[0], all_kinds(scipy, z, x), all_kinds(np, widened(z), widened(x))
        for kind, (found, peer, exact) in enumerate(zip(*results)):
            assert error_of(found, exact) < 1.2 * error_of(peer, exact), (n, kind)


@each_arch
def test_roots_of_unity_are_within_an_ulp(arch):
    """The transform of an impulse at 1 is the table of a prime radix."""
    for n in (11, 61, 127):
        impulse = np.eye(1, n, 1)
        for roots in (
            np.asarray(in_both_layouts(impulse + 0j, impulse, arch)[0][0])[0],
            tables.roots_of_unity(range(n), n),
        ):
            for k, root in enumerate(roots.astype(complex)):
                with mpmath.workdps(40):
                    exact = mpmath.expjpi(mpmath.mpf(-2 * k) / n)
                    assert abs(root.real - exact.real) <= abs(np.spacing(root.real)), (n, k)
                    assert abs(root.imag - exact.imag) <= abs(np.spacing(root.imag)), (n, k)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_all_of_its_line_and_no_other(bad):
    rng = np.random.default_rng(4)
    for n in (6, 15, 64, 131, 1024):
        z, x = random(rng, (11, n)), random(rng, (11, n), is_complex=False)
        clean = in_both_layouts(z, x)
        z[4, 1] = x[4, 1] = bad
        for found, before in zip(
            *(map(np.asarray, rows + columns) for rows, columns in (in_both_layouts(z, x), clean))
        ):
            assert not np.isfinite(found[4]).any()
            np.testing.assert_array_equal(np.delete(found, 4, 0), np.delete(before, 4, 0))


def test_irfft_ignores_imaginary_parts_that_are_not_finite():
    for n in (1, 2, 9, 64, 131, 262):
        z = random(np.random.default_rng(n), (2, n))
        exact = np.fft.irfft(widened(z[:, : n // 2 + 1]), n)
        z.imag[:, [0, n // 2 * (1 - n % 2)]] = np.nan
        assert_accurate(in_both_layouts(z, z.real)[0][3], exact, n)


def test_tables_fit_in_the_memory_of_a_symbolic_length():
    rng = np.random.default_rng(5)
    lengths = [*LENGTHS, *LONG_LENGTHS, 127**3, 127**4, *(2 ** rng.uniform(7, 31, 500)).astype(int).tolist()]
    for arch, dtype in (("x86-64-v2", np.complex128), ("x86-64-v4", np.complex64)):
        machine = Machine(find_target("cpu", arch), np.dtype(dtype))
        for n in lengths:
            for is_real, longest_whole in ((False, 32), (False, tables.LONG_FACTOR), (True, 32)):
                sizes = tables.sizes_for(n, is_real, longest_whole, machine)
                assert np.all(np.less_equal(sizes, tables.largest_sizes(n, machine))), n
                assert tables.places_of(sizes, machine).end <= tables.most_bytes(n, machine)


DIGEST = """
import hashlib, numpy as np, tfc
f = tfc.jit(lambda x: (tfc.fft.fft2(x), tfc.fft.irfft(tfc.fft.rfft(x), x.shape[1])), signature="f64[a, b]")
for shape in (1, 1 << 17), (3, 40_009), (2, 3**10), (300, 500), (70, 1031):
    x = np.random.default_rng(0).normal(size=shape)
    for _ in range(3):
        spectrum, back = map(np.asarray, f(x))
        assert np.allclose(back, x) and np.allclose(spectrum, np.fft.fft2(x))
        print(hashlib.sha256(spectrum.tobytes() + back.tobytes()).hexdigest())
"""


def test_results_do_not_depend_on_the_number_of_threads():
    environments = ({**os.environ, "TFC_NUM_THREADS": count} for count in "15")
    alone, together = (subprocess.check_output([sys.executable, "-c", DIGEST], env=each) for each in environments)
    assert alone == together and len(set(alone.split())) == 5


def test_it_compiles_for_another_processor():
    lowered = for_any_shape("float32", "aarch64").lower()
    assert compile_module(lowered.text("iree"), lowered.target)
