"""What a caller must know about a compiled function. It travels inside the module, as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfc.ir.dim_text import format_relation, parse_dim, parse_relation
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
# StableHLO gives the size of an axis as a 32-bit integer.
MAX_AXIS_SIZE = 2**31 - 1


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


def fill_in(message: str, shown: Sequence[object]) -> str:
    for position, value in enumerate(shown):
        message = message.replace(f"{{{position}}}", str(value))
    return message


@dataclass(frozen=True)
class Interface:
    inputs: list[TensorType]
    outputs: list[TensorType]
    failures: list[Failure]
    # An estimate of the run time on one core, in cycles.
    work: Dim
    # How flat inputs and outputs nest, which only the frontend interprets.
    structure: Any = None

    def to_json(self) -> str:
        failures = [[*failure[:4], failure.holds and format_relation(failure.holds)] for failure in self.failures]
        return json.dumps(
            {
                "inputs": [str(type) for type in self.inputs],
                "outputs": [str(type) for type in self.outputs],
                "failures": failures,
                "work": str(self.work),
                "structure": self.structure,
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
        return cls(inputs, outputs, failures, parse_dim(fields["work"]), fields["structure"])
