"""Reading the arguments of `einsum` into labels for each axis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.ir.errors import ShapeError

Labels = tuple[Hashable, ...]


class _Broadcast(NamedTuple):
    """The label of an axis under an ellipsis, counted from the right."""

    position: int

    def __repr__(self) -> str:
        return "..."


class Einsum(NamedTuple):
    operands: list[Array]
    inputs: list[Labels]
    output: Labels


def _term(text: str, whole: str) -> list[Any]:
    before, ellipsis, after = text.partition("...")
    if set(before + after) & set(".->,"):
        hint = 'Write subscripts as in "ij,jk->ik" or "...ij,...jk".'
        raise ShapeError(f"einsum: cannot read {text!r} in the subscripts {whole!r}", hint)
    return [*before, *([...] if ellipsis else []), *after]


def _split(arguments: Sequence[Any]) -> tuple[Sequence[Any], list[list[Any]], list[Any] | None]:
    if arguments and isinstance(arguments[0], str):
        inputs, arrow, output = "".join(arguments[0].split()).partition("->")
        terms = [_term(text, arguments[0]) for text in inputs.split(",")]
        return arguments[1:], terms, _term(output, arguments[0]) if arrow else None
    lists = [*arguments[1::2], *arguments[len(arguments) // 2 * 2 :]]
    if len(arguments) < 2 or not all(hasattr(labels, "__iter__") and not isinstance(labels, Array) for labels in lists):
        raise ShapeError("einsum takes subscripts and operands, or each operand followed by a list of its labels")
    count = len(arguments) // 2
    return (
        arguments[: 2 * count : 2],
        [list(labels) for labels in lists[:count]],
        list(lists[-1]) if len(lists) > count else None,
    )


def _expanded(term: list[Any], covered: int) -> Labels:
    if term.count(...) > 1:
        raise ShapeError("einsum: a term can have only one ellipsis")
    under = [_Broadcast(position) for position in reversed(range(covered))]
    return tuple(each for label in term for each in (under if label is ... else [label]))


def parse_einsum(arguments: Sequence[Any]) -> Einsum:
    given, terms, output = _split(arguments)
    if len(given) != len(terms):
        raise ShapeError(f"einsum: the subscripts have {len(terms)} terms, for {len(given)} operands")
    operands = [as_array(x) for x in given]
    covered = [max(x.ndim - len(term) + 1, 0) if ... in term else 0 for x, term in zip(operands, terms)]
    inputs = [_expanded(term, count) for term, count in zip(terms, covered)]
    for i, (x, labels) in enumerate(zip(operands, inputs)):
        if len(labels) != x.ndim:
            raise ShapeError(f"einsum: operand {i} is {x._type}, but has the {len(labels)} labels {labels}")
    counts = Counter(label for term in terms for label in term if label is not ...)
    if output is None:
        output = [..., *sorted(label for label, count in counts.items() if count == 1)]
    if max(covered) and ... not in output:
        raise ShapeError("einsum: the output needs an ellipsis, for the axes under those of the operands")
    for label, count in Counter(label for label in output if label is not ...).items():
        if count > 1 or label not in counts:
            raise ShapeError(
                f"einsum: the output's label {label!r} {'is repeated' if count > 1 else 'is in no operand'}"
            )
    return Einsum(operands, inputs, _expanded(output, max(covered)))
