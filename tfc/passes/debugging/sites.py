"""The places that may make a NaN, as the user knows them."""

from __future__ import annotations

import json
from collections.abc import Iterable

from tfc.ir import ops
from tfc.ir.module import Operation
from tfc.ir.source import SourceLine

_DERIVATIVE = "the derivative of "


def derivative_line(operation: Operation) -> SourceLine | None:
    """The location for the ops of its rule. Passes copy locations, so the note in it lasts through all of them."""
    line = operation.source
    if line is None or line.function.startswith(_DERIVATIVE):
        return line
    return line._replace(function=f"{_DERIVATIVE}{operation.op.name} in {line.function}")


def _site_of(operation: Operation) -> tuple[str, SourceLine | None]:
    op, line = operation.op, operation.source
    name = operation.attributes["function"].family if op is ops.host_call else op.name
    if line is None or not line.function.startswith(_DERIVATIVE):
        return name, line
    derivative, _, function = line.function.partition(" in ")
    return f"{name}, in {derivative},", line._replace(function=function)


class Sites:
    def __init__(self, operations: Iterable[Operation]) -> None:
        self._numbers = {site: i for i, site in enumerate(dict.fromkeys(map(_site_of, operations)))}
        self.table = json.dumps(list(self._numbers))

    def __len__(self) -> int:
        return len(self._numbers)

    def number_of(self, operation: Operation) -> int:
        return self._numbers[_site_of(operation)]
