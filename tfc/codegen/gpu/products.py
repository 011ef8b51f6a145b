"""The product of one chunk, as a mantissa and an exponent.

Alone, a chunk may overflow where the whole product never does, as after a zero or a small factor.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, literal, partwise
from tfc.codegen.emit.register import F64, I64, Register, select
from tfc.codegen.math.elementwise import compute, convert
from tfc.codegen.math.floats import bits, clamp, fraction_bits, max_exponent, scale


def mantissa_dtype(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, F64)


class Wide(NamedTuple):
    """`mantissa * 2**exponent`. The mantissa has the parts of a float64, whatever the factors have."""

    mantissa: Number
    exponent: Register

    @classmethod
    def of(cls, x: Number) -> Wide:
        """Zeros, infinities and NaN stay in the mantissa."""
        x = partwise(lambda part: part.astype(F64), x)
        fields = [bits(abs(part)) >> fraction_bits(F64) for part in (x if isinstance(x, Complex) else [x])]
        exponent = select(fields[0] > fields[-1], fields[0], fields[-1]) - max_exponent(F64)
        return cls(partwise(lambda part: scale(part, -exponent), x), exponent)

    @classmethod
    def read(cls, *numbers: Any) -> Wide:
        """From a plain number, or from a mantissa and an exponent."""
        return cls.of(*numbers) if len(numbers) == 1 else cls(*numbers)

    def times(self, other: Wide) -> Wide:
        mantissa, exponent = Wide.of(compute("mul", F64, self.mantissa, other.mantissa))
        return Wide(mantissa, exponent + self.exponent + other.exponent)

    def rounded(self, dtype: np.dtype) -> Number:
        exponent = clamp(self.exponent, 2 * (max_exponent(F64) - 1))
        return convert(partwise(lambda part: scale(part, exponent), self.mantissa), dtype)


class WideProduct:
    """A running product, which starts from 1."""

    def __init__(self, code: Code, dtype: np.dtype) -> None:
        self._mantissa = NumberVariable(literal(code, 1, mantissa_dtype(dtype)))
        self._exponent = NumberVariable(literal(code, 0, I64))

    @property
    def value(self) -> Wide:
        return Wide(self._mantissa.value, self._exponent.value)

    def multiply(self, factor: Wide) -> None:
        self._mantissa.value, self._exponent.value = self.value.times(factor)
