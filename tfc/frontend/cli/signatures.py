"""How a compiled function is called, and what it gives, in the user's names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tfc.frontend.jit.artifact import outcome_of
from tfc.frontend.jit.nesting import Placeholder
from tfc.frontend.jit.prepared import Outcome
from tfc.frontend.tracing.changes import name_of_path
from tfc.ir.types import TensorType


def named_changes(outcome: Outcome) -> dict[str, int]:
    """The positions of the new values among the flat results, by the names of the arguments that get them."""
    paths = [each.path for each in outcome.changes.written]
    for each in outcome.changes.refilled:
        places = [(each.keys[first], *rest) for first, *rest in each.nesting.paths()]
        paths += [each.path + places[i] for i, (kind, _) in enumerate(each.sources) if kind in ("array", "number")]
    return dict(zip(map(name_of_path, paths), outcome.changed_at))


def describe_function(
    name: str, inputs: Sequence[TensorType], outputs: Sequence[TensorType], stored: Any
) -> Iterator[str]:
    """`stored` is what an artefact keeps beside the flat types."""
    outcome = outcome_of(stored, len(outputs))
    arguments = ", ".join(map("{}: {}".format, stored["arguments"], inputs))
    results = tuple(Placeholder(type) for type in outputs[: outcome.structure.num_leaves])
    nested = outcome.structure.unflatten(results)
    yield f"{name}({arguments}) -> " + ("None" if nested is None else f"({', '.join(results)})")
    if not (nested is None or outcome.structure.is_leaf() or (type(nested) is tuple and nested == results)):
        yield f"  returns: {nested!r}"
    if changed := named_changes(outcome):
        yield f"  changes in place: {', '.join(changed)}"
