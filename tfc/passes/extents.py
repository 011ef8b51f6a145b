"""Shows what is known of each size: it is exact, or it depends on data and is bounded or unknown."""

from __future__ import annotations

from collections.abc import Mapping

from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.encoding import CODECS
from tfc.ir.extents import measured_sizes, upper_bound
from tfc.ir.module import Function


def _describe(size: Dim, measured: Mapping[str, Dim]) -> str:
    if dims.symbols([size]).isdisjoint(measured):
        return f"exact {size}"
    bound = upper_bound(size, measured)
    return "unknown" if bound is None else f"at most {bound}"


def annotate_extents(function: Function) -> None:
    measured = measured_sizes(function)
    for operation in function.operations():
        if sizes := [size for result in operation.results for size in result.type.shape]:
            text = "; ".join(_describe(size, measured) for size in sizes)
            operation.handle.attributes["tfc.extents"] = CODECS["str"].encode(text)
