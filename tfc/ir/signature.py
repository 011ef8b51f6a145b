"""Declared argument types, such as `f64[n, 3]`, and how their symbols are read from real arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfc.ir import dims, relations
from tfc.ir.dim_text import format_shape, parse_shape
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import DTypeError, LimitError, ShapeError, SignatureError
from tfc.ir.relations import Relation
from tfc.ir.types import DTYPE_NAMES, DTYPES, MAX_RANK, TensorType

_EXAMPLES = 'Write a dtype and sizes, as in "f64[n, 3]", "c128[2*n + 1]", "i64[]" or "[n, d]".'


class Spec(NamedTuple):
    """One entry of a signature. Without a dtype, the call gives it."""

    dtype: np.dtype | None
    shape: Shape

    def __str__(self) -> str:
        return f"{'' if self.dtype is None else DTYPE_NAMES[self.dtype]}[{format_shape(self.shape)}]"


def parse_spec(text: str) -> Spec:
    match = re.fullmatch(r"\s*(\w*)\s*\[(.*)\]\s*", text, re.DOTALL)
    if match is None:
        raise SignatureError(f"cannot read the signature entry {text!r}", _EXAMPLES)
    name, sizes = match.groups()
    if name and name not in DTYPES:
        raise SignatureError(f"unknown dtype {name!r} in {text!r}", f"The dtypes are {', '.join(DTYPES)}.")
    try:
        shape = parse_shape(sizes)
    except SignatureError as error:
        raise SignatureError(f"in the signature entry {text!r}: {error.message}", error.hint) from None
    if len(shape) > MAX_RANK:
        raise LimitError(f"a signature entry has {len(shape)} axes, and the limit is {MAX_RANK}")
    if any(dims.is_nonnegative(-size - 1) for size in shape):
        raise SignatureError(f"a size in {text!r} is negative", "Give a size that varies a name, such as n.")
    return Spec(DTYPES[name] if name else None, shape)


def parse_type(text: str) -> TensorType:
    dtype, shape = parse_spec(text)
    if dtype is None:
        raise SignatureError(f"{text!r} needs a dtype here", _EXAMPLES)
    return TensorType(dtype, shape)


def solve(declared: Sequence[Shape], actual: Sequence[Shape]) -> tuple[dict[str, Dim], list[Relation]]:
    """The symbols of `declared` in terms of `actual`, and the relations that make the two agree."""
    pairs = [pair for shapes in zip(declared, actual) for pair in zip(*shapes)]
    values: dict[str, Dim] = {}
    pending = [pair for pair in pairs if not isinstance(pair[0], int)]
    pending.sort(key=lambda pair: dims.as_atom(pair[0]) is None)  # A bare name is the cheapest source.
    progress = True
    while progress:
        progress = False
        for size, found in pending:
            if len(unknown := dims.symbols([size]).difference(values)) == 1:
                (name,) = unknown
                slope, rest = dims.split_linear(size, name)
                if isinstance(slope, int) and name not in dims.symbols([rest]):
                    values[name] = dims.floordiv(found - dims.substitute(rest, values), slope)
                    progress = True
    if unbound := dims.symbols(size for size, _ in pairs).difference(values):
        raise SignatureError(
            f"the size {min(unbound)} cannot be read from the arguments",
            "Each name needs an axis whose size is linear in it, such as n or 2*n + 1.",
        )
    conditions = [relations.at_most(0, value) for value in values.values()]
    conditions += [relations.equal(dims.substitute(size, values), found) for size, found in pairs]
    return values, [condition for condition in conditions if not condition.decide()]


def check_form(name: str, declared: Spec | TensorType, actual: TensorType) -> None:
    """Check the dtype and the rank of one argument."""
    message = f"argument {name} is {actual}, but the signature says {declared}"
    if declared.dtype is not None and declared.dtype != actual.dtype:
        raise DTypeError(message, f"Convert it with .astype('{declared.dtype}'), or change the signature.")
    if len(declared.shape) != actual.rank:
        raise ShapeError(message, "Reshape it, or change the signature.")


def describe_mismatch(
    names: Sequence[str], declared: Sequence[TensorType], actual: Sequence[TensorType]
) -> tuple[str, str]:
    """The message and the hint for arguments whose sizes break a signature."""
    values, _ = solve([t.shape for t in declared], [t.shape for t in actual])
    broken = [i for i, (d, a) in enumerate(zip(declared, actual)) if d.substitute(values).shape != a.shape]
    first = broken[0] if broken else 0
    shared = dims.symbols(declared[first].shape)
    related = [i for i, t in enumerate(declared) if i == first or shared & dims.symbols(t.shape)]
    found = "; ".join(f"{names[i]} is {actual[i]}, declared {declared[i]}" for i in related[:8])
    hint = "One name is one size in all arguments: pass sizes that fit, or change the signature."
    return f"the arguments break the signature: {found}", hint


def match_arguments(
    names: Sequence[str], declared: Sequence[TensorType], actual: Sequence[TensorType]
) -> dict[str, Dim]:
    """The value of each symbol for concrete arguments, or the error of the first that does not fit."""
    for name, expected, found in zip(names, declared, actual):
        check_form(name, expected, found)
    values, unmet = solve([t.shape for t in declared], [t.shape for t in actual])
    if unmet:
        raise ShapeError(*describe_mismatch(names, declared, actual))
    return values
