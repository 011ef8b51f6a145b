"""What a body does to its operands: those of a branch, the rows of `vmap` and `scan`, and the carry of a loop.

Unlike a whole call, a body keeps their nesting. So each change belongs to one leaf, or to one array from outside.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.environment.watch import Watch
from tfc.frontend.mutation import layouts
from tfc.frontend.mutation.memory import Memory, is_written
from tfc.frontend.mutation.results import as_new
from tfc.frontend.tracing.changes import Changes, Path, TrackedArguments, Written, name_of_path, part_at
from tfc.ir.errors import AliasError, EffectError
from tfc.ir.source import SourceLine


class Write(NamedTuple):
    """The array at this position among the leaves has been changed."""

    leaf: int


class Replacement(NamedTuple):
    """Its container holds another array now."""

    leaf: int
    is_replacement: bool = True


def strides_for_part(x: Any) -> layouts.Strides:
    """For the array that a body gets for `x`, whose sizes may be others."""
    strides = layouts.strides_of(x)
    return strides if not strides else layouts.UNKNOWN


class Operands:
    """Those of the caller, by their names. It gathers what the bodies do to them."""

    def __init__(self, tree: dict[str, Any]) -> None:
        self.tree = tree
        self.leaves, self._structure = pytrees.flatten(self.tree)
        self._lines: dict[int, SourceLine | None] = {}
        self.refilled: dict[Path, set[Any]] = {}

    def for_body(self, leaves: Sequence[Any]) -> BodyInputs:
        return BodyInputs(self, list(leaves))

    def name_of(self, leaf: int) -> str:
        return name_of_path(self._structure.paths()[leaf])

    def line_of(self, leaf: int) -> SourceLine | None:
        return self._lines.get(leaf) or next(iter(self._lines.values()), None)

    def apply(self, values: Mapping[Hashable, Array], function: Any, beside: Mapping[str, Any] = {}) -> None:
        """`values` are by `Write`, `Replacement` or `Memory`. `beside` are further operands, which must be apart."""
        paths = self._structure.paths() if values else []
        writes = {key: value for key, value in values.items() if type(key) is Write}
        outside = {key: value for key, value in values.items() if isinstance(key, Memory)}
        if writes or outside:
            written = [Written(paths[key.leaf], self.line_of(key.leaf)) for key in writes]
            watch = Watch(function) if writes else None
            changes = Changes(written, (), list(outside))
            changes.apply({**self.tree, **beside}, [*writes.values(), *outside.values()], watch)
        if not self.refilled:
            return
        new = {key.leaf: _for_container(value) for key, value in values.items() if type(key) is Replacement}
        tree = self._structure.unflatten(new.get(i, leaf) for i, leaf in enumerate(self.leaves))
        fillings = [(part_at(self.tree, path), part_at(tree, path), keys) for path, keys in self.refilled.items()]
        reached = Watch(function, reads_arrays=False)
        for container, changed, keys in fillings:
            if other := reached.name_of_container(container):
                raise AliasError(f"a body changes a container that it also reads as {other}", "Pass a copy of it.")
            children = pytrees.children(container) or {}
            pytrees.refill(container, children | {key: pytrees.child(changed, key) for key in keys})


def _for_container(value: Array) -> Any:
    return value.item() if value._is_weak and value._trace is None else as_new(value)


class BodyInputs:
    """The operands as one trace of a body has them."""

    def __init__(self, operands: Operands, leaves: list[Any]) -> None:
        self._operands, self.leaves = operands, leaves
        self.tree = operands._structure.unflatten(leaves)
        self._types = [getattr(x, "_type", None) for x in leaves]
        self._tracked, self.values = TrackedArguments(self.tree, ()), list(self.tree.values())

    def written(self) -> list[int]:
        """The positions of the leaves that were made for the body and that it has changed."""
        found = []
        for i, (x, original) in enumerate(zip(self.leaves, self._operands.leaves)):
            if x is not original and isinstance(x, Array):
                if x._type != self._types[i]:
                    raise EffectError(f"a body cannot set the shape of {self._operands.name_of(i)}", "Use .reshape().")
                if is_written(x):
                    self._operands._lines.setdefault(i, x._place.memory.first_write)
                    found.append(i)
        return found

    def refilled(self) -> list[tuple[Path, Any]]:
        return [(path, container) for path, container, _, _ in self._tracked.refilled()]

    def replaced(self) -> dict[Hashable, Any]:
        if not (refilled := self._tracked.refilled()):
            return {}
        leaves, structure = pytrees.flatten(self.tree)
        if structure != self._operands._structure:
            hint = "Change a copy of the container."
            raise EffectError(f"a body cannot add to or remove from {name_of_path(refilled[0][0])}", hint)
        for path, _, before, now in refilled:
            self._operands.refilled.setdefault(path, set()).update(key for key in now if now[key] is not before[key])
        return {Replacement(i): new for i, (old, new) in enumerate(zip(self.leaves, leaves)) if old is not new}

    def changes(self) -> dict[Hashable, Any]:
        return {Write(i): self.leaves[i] for i in self.written()} | self.replaced()
