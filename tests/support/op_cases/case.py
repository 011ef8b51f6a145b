"""A row of the table, and the inputs and expected values that follow from it."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.special

import tfc
from tfc.ir import dims
from tfc.ir.dim_text import parse_shape
from tfc.ir.types import DTYPES

Sampler = Callable[[np.random.Generator, tuple[int, ...], np.dtype], np.ndarray]


class Sizes(NamedTuple):
    n: int
    m: int
    k: int


SMALL = Sizes(3, 4, 2)
# Past the widest vector loop and the matrix kernel's tile, with a tail on every axis.
LARGE = Sizes(37, 83, 21)
SIZES = (SMALL, LARGE, Sizes(1, 1, 1), Sizes(0, 3, 2), Sizes(2, 0, 1), Sizes(5, 1, 0))


def between(low: float, high: float, signed: bool = False) -> Sampler:
    """Uniform values, for each part of a complex number. `signed` gives half of them the other sign."""

    def sample(random: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        real, imag = random.uniform(low, high, (2, *shape)) * random.choice([1, -1 if signed else 1], (2, *shape))
        if dtype.kind == "b":
            return real > (low + high) / 2
        if dtype.kind in "iu":
            return np.ceil(3 * (abs(real) if dtype.kind == "u" else real))
        return real + 1j * imag if dtype.kind == "c" else real

    return sample


def among(*values: complex) -> Sampler:
    """These values, less those that the dtype cannot hold."""

    def sample(random: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        pool = list(values)
        if dtype.kind in "iu":
            pool = [x for x in values if isinstance(x, int) and np.iinfo(dtype).min <= x <= np.iinfo(dtype).max]
        return random.choice(np.array(pool, dtype), shape)

    return sample


def edges(random: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros, ties, the ends of the range and NaN."""
    if dtype.kind in "iu":
        return among(np.iinfo(dtype).min, np.iinfo(dtype).max, -7, -1, 0, 1, 2, 7)(random, shape, dtype)
    pool = among(0.0, -0.0, 1, -1, 0.5, -1.5, 2.5, 7, np.inf, -np.inf, np.nan)
    values = np.array(pool(random, shape, dtype))
    if dtype.kind == "c":
        values.imag = pool(random, shape, values.real.dtype)
    return values


ANY, POSITIVE, NONZERO = between(-2, 2), between(0.4, 2), between(0.4, 2, signed=True)
NEAR_ONE, UNIT = between(0.7, 0.75, signed=True), between(-0.9, 0.9)


class Bad(NamedTuple):
    """A call that must fail, on float64 arguments of these shapes."""

    formula: Callable[..., Any]
    shapes: tuple[tuple[int, ...], ...]
    error: type[Exception]
    match: str


@dataclass(frozen=True, eq=False)
class Case:
    """`formula(xp, *arrays)` runs with `xp` as tfc, and as NumPy for the expected values."""

    name: str
    formula: Callable[..., Any]
    shapes: str = "n, m"  # One for each argument, with ";" between them.
    inputs: Sampler | tuple[Sampler, ...] = ANY
    kinds: str = "biufc"  # Of these, tfc must take the dtypes that NumPy takes, and refuse the others.
    refuses: str = ""  # Kinds that NumPy takes and tfc refuses.
    oracle: Callable[..., Any] | None = None  # Where NumPy spells it differently.
    smooth: bool = True  # False where the inputs lie on kinks and jumps, so that differences say nothing.
    ulps: int = 8  # Of the largest result. 0 asks for the same bits, but for those of a NaN.
    rejects: tuple[Bad, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @property
    def specs(self) -> list[str]:
        return [shape.strip() for shape in self.shapes.split(";")]

    def function(self, *arrays: Any) -> list[Any]:
        return _as_list(self.formula(tfc, *map(tfc.asarray, arrays)))

    def arguments(self, dtype: np.dtype, sizes: Sizes, seed: int = 0) -> list[np.ndarray]:
        samplers = self.inputs if isinstance(self.inputs, tuple) else [self.inputs] * len(self.specs)
        pairs = enumerate(zip(samplers, self.specs, strict=True))
        return [sample(sampler, shape_at(spec, sizes._asdict()), dtype, i + 100 * seed) for i, (sampler, spec) in pairs]

    def expected(self, dtype: np.dtype, sizes: Sizes) -> list[np.ndarray]:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            results = (self.oracle or self.formula)(_NUMPY, *self.arguments(dtype, sizes))
        return [np.asarray(result) for result in _as_list(results)]

    def dtypes(self, taken: bool = True) -> list[np.dtype]:
        return [dtype for dtype, is_taken in self._verdicts.items() if is_taken == taken]

    # Not `functools.cache`: each trace of a row would walk all that the cache holds, to see whether it changes.
    @cached_property
    def _verdicts(self) -> dict[np.dtype, bool]:
        return {dtype: self._takes(dtype) for dtype in DTYPES.values() if dtype.kind in self.kinds}

    def _takes(self, dtype: np.dtype) -> bool:
        try:
            self.expected(dtype, SMALL)
        except TypeError:
            return False
        return dtype.kind not in self.refuses

    @cached_property
    def differentiable_dtypes(self) -> list[np.dtype]:
        wide = [dtype for dtype in self.dtypes() if self.smooth and dtype in (np.float64, np.complex128)]
        return [dtype for dtype in wide if any(x.dtype.kind in "fc" for x in self.expected(dtype, SMALL))]

    def inexact_function(self, *arrays: Any) -> list[Any]:
        return [x for x in map(tfc.asarray, self.function(*arrays)) if x.dtype.kind in "fc"]


class _NumPy:
    special = scipy.special

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


_NUMPY = _NumPy()


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def shape_at(spec: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(dims.substitute(size, sizes) for size in parse_shape(spec))


def sample(sampler: Sampler, shape: tuple[int, ...], dtype: np.dtype, position: int) -> np.ndarray:
    random = np.random.default_rng(zlib.crc32(f"{shape} {position}".encode()))
    values = np.asarray(sampler(random, shape, dtype)).astype(dtype)
    values.flags.writeable = False
    return values


def assert_matches(found: list[Any], expected: list[np.ndarray], ulps: float, what: str = "") -> None:
    """The same shapes and dtypes, NaN and infinities in the same places, and the rest within `ulps`."""
    for actual, wanted in zip(map(np.asarray, found), expected, strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype), what
        if wanted.dtype.kind not in "fc":
            np.testing.assert_array_equal(actual, wanted, what)
            continue
        # Scaled first, since the magnitude of a finite complex number can overflow.
        eps = float(np.finfo(wanted.dtype).eps)
        atol = ulps * np.abs(wanted[np.isfinite(wanted)].astype(complex) * eps).max(initial=eps)
        for x, y in ((actual.real, wanted.real), (actual.imag, wanted.imag)):
            np.testing.assert_allclose(x.astype(float), y.astype(float), 0, atol, err_msg=what)
            if not ulps:
                np.testing.assert_array_equal(np.signbit(x[y == 0]), np.signbit(y[y == 0]), f"signed zeros, {what}")
