"""Rules of the Fourier transforms. Each is linear, and its adjoint is the transform in the other direction."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value
from tfc.ir.ops.fourier import OPPOSITE_NORMS, fft, irfft, rfft
from tfc.ir.types import Axes
from tfc.passes.ad.rules.formulas import positions
from tfc.passes.ad.rules.registry import Linear, linear_op


@linear_op(fft)
def _transpose_fft(ct: Value, x: Linear, axes: Axes, inverse: bool, norm: str) -> Any:
    return (fft(ct, axes=axes, inverse=not inverse, norm=OPPOSITE_NORMS[norm]),)


@linear_op(rfft)
def _transpose_rfft(ct: Value, x: Linear, axes: Axes, norm: str) -> Any:
    length = x.type.shape[axes[-1]]
    return (irfft(_scale_paired(ct, axes[-1], length, 0.5), axes=axes, length=length, norm=OPPOSITE_NORMS[norm]),)


@linear_op(irfft)
def _transpose_irfft(ct: Value, x: Linear, axes: Axes, length: Dim, norm: str) -> Any:
    return (_scale_paired(rfft(ct, axes=axes, norm=OPPOSITE_NORMS[norm]), axes[-1], length, 2),)


def _scale_paired(half: Value, axis: int, length: Dim, factor: float) -> Value:
    """Scale the frequencies that `irfft` counts twice, for their conjugates: those with `0 < k < length / 2`."""
    frequency = positions(half.type, axis + half.type.rank)
    end = ops.broadcast(ops.size(value=(length + 1) // 2), shape=half.type.shape, axes=())
    is_paired = ops.and_(ops.lt(frequency.like(0), frequency), ops.lt(frequency, end))
    return ops.select(is_paired, half * factor, half)
