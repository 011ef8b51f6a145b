"""Complex numbers as pairs of real registers, which keeps IREE's complex types out of kernels."""

from __future__ import annotations

from typing import NamedTuple

from tfc.codegen.kernel.code import Register


class Complex(NamedTuple):
    real: Register
    imag: Register
