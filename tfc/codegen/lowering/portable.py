"""The library ops that StableHLO has too. Each is a composite: the call for tfc, and StableHLO's ops for anyone else.

Those ops report no failure, and what they give for a matrix that tfc would refuse is undefined.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tfc.codegen.lowering.matrices import apply, cholesky_cotangent_formula, triangle
from tfc.codegen.lowering.writer import Tensor, array_attribute, parse_attribute, select
from tfc.ir import ops
from tfc.ir.encoding import CODECS
from tfc.ir.ops.factorizations import cholesky, cholesky_cotangent, solve_triangular
from tfc.ir.ops.fourier import fft, irfft, rfft
from tfc.ir.types import Axes, TensorType, inverse_permutation, other_axes

_flag = CODECS["bool"].encode
_MAX_FFT_AXES = 3


def _cholesky(type: TensorType, a: Tensor) -> Tensor:
    """StableHLO leaves the other triangle undefined."""
    return triangle(a.writer.op("cholesky", type, [a], lower=_flag(True)))


def _solve_triangular(
    type: TensorType, a: Tensor, b: Tensor, lower: bool, unit_diagonal: bool, adjoint: bool
) -> Tensor:
    form = ("ADJOINT" if type.dtype.kind == "c" else "TRANSPOSE") if adjoint else "NO_TRANSPOSE"
    options = {"left_side": _flag(True), "lower": _flag(lower), "unit_diagonal": _flag(unit_diagonal)}
    transpose = parse_attribute(f"#stablehlo<transpose {form}>")
    return a.writer.op("triangular_solve", type, [a, b], transpose_a=transpose, **options)


def _transform(kind: str, x: Tensor, axes: Axes, type: TensorType) -> Tensor:
    """StableHLO transforms the last axes. Their lengths are those of the real side."""
    placed = tuple(axis + type.rank for axis in axes)
    order = (*other_axes(type.rank, placed), *placed)
    lengths = tuple((type if kind == "IRFFT" else x.type).shape[axis] for axis in axes)
    moved = x.writer.op(
        "fft",
        type.with_shape(tuple(type.shape[axis] for axis in order)),
        [_permuted(x, order)],
        fft_type=parse_attribute(f"#stablehlo<fft_type {kind}>"),
        fft_length=array_attribute(lengths),
    )
    return _permuted(moved, inverse_permutation(order))


def _permuted(x: Tensor, order: Axes) -> Tensor:
    return x if list(order) == sorted(order) else apply(ops.transpose, x, permutation=order)


def _complex_transform(kind: str, x: Tensor, axes: Axes) -> Tensor:
    for first in range(0, len(axes), _MAX_FFT_AXES):
        x = _transform(kind, x, axes[first : first + _MAX_FFT_AXES], x.type)
    return x


def _normalized(x: Tensor, signal: TensorType, axes: Axes, inverse: bool, norm: str) -> Tensor:
    """StableHLO's norm is "backward"."""
    power = {"backward": 0, "ortho": 0.5, "forward": 1}[norm]
    count: Any = math.prod(signal.shape[axis] for axis in axes)
    return x * x.writer.full(x.type, max(count, 1) ** (power if inverse else -power)) if power else x


def _fft(type: TensorType, x: Tensor, axes: Axes, inverse: bool, norm: str) -> Tensor:
    return _normalized(_complex_transform("IFFT" if inverse else "FFT", x, axes), type, axes, inverse, norm)


def _rfft(type: TensorType, x: Tensor, axes: Axes, norm: str) -> Tensor:
    spectrum = _complex_transform("FFT", _transform("RFFT", x, axes[-1:], type), axes[:-1])
    return _normalized(spectrum, x.type, axes, False, norm)


def _irfft(type: TensorType, x: Tensor, axes: Axes, length: int, norm: str) -> Tensor:
    """StableHLO defines it only for the spectrum of real values, so the parts that it ignores are dropped first."""
    writer, x = x.writer, _complex_transform("IFFT", x, axes[:-1])
    frequency = writer.iota(x.type.shape, axes[-1] + type.rank)
    is_real = (frequency == writer.full(frequency.type, 0)) | (
        frequency + frequency == writer.full(frequency.type, length)
    )
    real, imag = apply(ops.real, x), apply(ops.imag, x)
    spectrum = apply(ops.complex, real, select(is_real, writer.full(imag.type, 0), imag))
    return _normalized(_transform("IRFFT", spectrum, axes[-1:], type), type, axes, True, norm)


# Each takes the type of the result, the operands and the attributes.
PORTABLE: dict[ops.Op, Callable[..., Tensor]] = {
    cholesky: _cholesky,
    cholesky_cotangent: cholesky_cotangent_formula,
    solve_triangular: _solve_triangular,
    fft: _fft,
    rfft: _rfft,
    irfft: _irfft,
}


def is_portable(op: ops.Op, types: Sequence[TensorType], attributes: dict[str, Any]) -> bool:
    """The lengths of StableHLO's `fft` are attributes. They must also fit, or its verifier would fail."""
    if op not in PORTABLE:
        return False
    lengths = [type.shape[axis] for type in types for axis in attributes.get("axes", ())]
    is_static = all(isinstance(length, int) for length in lengths)
    return is_static and all(holds.decide() for holds in op.assumptions(*types[:-1], **attributes))
