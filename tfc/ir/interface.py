"""What a caller must know about a compiled function. It travels inside the module, as JSON."""

from __future__ import annotations

import ast
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.dim_text import format_relation, format_shape, parse_dim, parse_relation, parse_shape
from tfc.ir.dims import Dim
from tfc.ir.errors import GUARD_ERRORS, Error
from tfc.ir.relations import Relation
from tfc.ir.signature import parse_type
from tfc.ir.source import SourceLine
from tfc.ir.types import TensorType

REFLECTION_KEY = "tfc.interface"
FAILURE_PREFIX = "tfc check "
# A message in a module is fixed text. The numbers for it are saved, and this function of the module returns them.
SHOWN_FUNCTION = "tfc.shown"
MAX_SHOWN = 4
# They are integers, so `{0:e}` shows a magnitude from its logarithm. What lies past the last octave is NaN.
SHOWN_PER_OCTAVE, SHOWN_OCTAVES = 2**16, 2048
# The module that holds what compiled code imports.
HOST_MODULE = "tfc_host"
# StableHLO gives the size of an axis as a 32-bit integer.
MAX_AXIS_SIZE = 2**31 - 1
# A module for a GPU may have these: one lends it a buffer for results, and one tells which of the first few it copied.
MIRROR_FUNCTION, MIRRORED_FUNCTION, MAX_MIRRORED = "tfc.mirror", "tfc.mirrored", 62
# After a call of this one, it submits each phase at once, and so holds less memory.
THRIFT_FUNCTION = "tfc.save_memory"
# A loop that has spent its fuel, in estimated cycles, calls this optional import with the last grant, for the next.
FUEL_MODULE, FUEL_FUNCTION = "tfc_fuel", "grant"
# The first is used up in time even if the estimates are a hundred times too low. Later grants follow the clock.
FIRST_FUEL, MAX_FUEL = 1 << 22, 1 << 29


class Failure(NamedTuple):
    """The error of one guard or check. A guard also has the relation that it tests."""

    error: str
    message: str
    hint: str
    where: SourceLine | None
    holds: Relation | None = None

    def exception(self, sizes: Mapping[str, Dim], shown: Sequence[int]) -> Error:
        """`shown` is what the module saved as it failed: a check's integers, or a guard's sizes that `sizes` lacks."""
        message = fill_in(self.message, shown)
        if self.holds and self.holds.symbols:
            values = {**sizes, **dict(zip(sorted(self.holds.symbols - sizes.keys()), shown))}
            message += ", where " + ", ".join(f"{n} = {values[n]}" for n in sorted(self.holds.symbols) if n in values)
        return GUARD_ERRORS[self.error](message, self.hint, self.where)


def fill_in(message: str, shown: Sequence[Any]) -> str:
    for position, value in enumerate(shown):
        message = message.replace(f"{{{position}}}", str(value))
        if (field := f"{{{position}:e}}") in message:
            message = message.replace(field, f"{_magnitude(int(value)):.2e}")
    return message


def _magnitude(code: int) -> float:
    power = code / SHOWN_PER_OCTAVE
    return math.nan if power > SHOWN_OCTAVES else math.inf if power >= 1024 else 2.0**power


class HostCall(NamedTuple):
    """A place where the module calls the host, with the operands and then the value of each of `symbols`."""

    import_name: str
    # A library op, such as "tfc.svd", or the family of an extension op.
    function: str
    # The literal of a dict of its keyword arguments.
    parameters: str
    inputs: list[TensorType]
    outputs: list[TensorType]
    symbols: list[str]
    where: SourceLine | None


_AS_TEXT: dict[str, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    "Dim": (str, parse_dim),
    "Shape": (format_shape, parse_shape),
    "np.dtype": (str, np.dtype),
}


def library_parameters(op: Any, attributes: Mapping[str, Any]) -> str:
    kinds = op.attribute_kinds
    return repr(
        {
            name: _AS_TEXT[kind][0](attributes[name]) if kind in _AS_TEXT else attributes[name]
            for name, kind in kinds.items()
        }
    )


def library_attributes(op: Any, parameters: str) -> dict[str, Any]:
    kinds, values = op.attribute_kinds, ast.literal_eval(parameters)
    return {
        name: _AS_TEXT[kinds[name]][1](value) if kinds[name] in _AS_TEXT else value for name, value in values.items()
    }


@dataclass(frozen=True)
class Interface:
    inputs: list[TensorType]
    outputs: list[TensorType]
    failures: list[Failure]
    # An estimate of the run time on one core, in cycles.
    # Cycles for IREE's own threads to share, as in format 1. Kernels that share their work themselves leave it 0.
    work: Dim
    # How flat inputs and outputs nest, which only the frontend interprets.
    structure: Any = None
    calls: Sequence[HostCall] = ()

    def to_json(self) -> str:
        failures = [[*failure[:4], failure.holds and format_relation(failure.holds)] for failure in self.failures]
        return json.dumps(
            {
                "inputs": [str(type) for type in self.inputs],
                "outputs": [str(type) for type in self.outputs],
                "failures": failures,
                "work": str(self.work),
                "structure": self.structure,
                "calls": [
                    [*call[:3], *(list(map(str, types)) for types in call[3:5]), *call[5:]] for call in self.calls
                ],
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Interface:
        fields = json.loads(text)
        failures = [
            Failure(error, message, hint, where and SourceLine(*where), holds and parse_relation(holds))
            for error, message, hint, where, holds in fields["failures"]
        ]
        inputs, outputs = ([parse_type(type) for type in fields[side]] for side in ("inputs", "outputs"))
        calls = [
            HostCall(
                name,
                function,
                parameters,
                list(map(parse_type, given)),
                list(map(parse_type, made)),
                symbols,
                where and SourceLine(*where),
            )
            for name, function, parameters, given, made, symbols, where in fields.get("calls", ())
        ]
        return cls(inputs, outputs, failures, parse_dim(fields["work"]), fields["structure"], calls)
