"""What a traced function did to its arguments, as data, and doing the same to those of its caller.

The function gets arrays of its own. Those that it writes, the entries that it replaces in containers, and the arrays
of outer traces that it writes all become further results. Once the call has succeeded, they are written back.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, as_operand, borrow, is_weak, weakened
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.gpu_dlpack import gpu_of
from tfc.frontend.core.trace import current_trace
from tfc.frontend.environment.probes import Probe
from tfc.frontend.environment.watch import Watch
from tfc.frontend.mutation import layouts, overlap
from tfc.frontend.mutation.lost_writes import abandon
from tfc.frontend.mutation.memory import Memory, is_written, place_of
from tfc.frontend.mutation.results import as_new
from tfc.frontend.mutation.views import set_shape
from tfc.frontend.mutation.write_back import require_writable, write
from tfc.ir.errors import AliasError, DTypeError, EffectError, ReadOnlyError
from tfc.ir.source import SourceLine

# The keys that lead from the dict of a call's arguments to one of its parts.
Path: TypeAlias = tuple[Any, ...]
_HINT = "Pass a copy of one of them, or pass only one and take both from it inside the function."


class Unavailable:
    """Holds the place of a value in a container, and must not outlive the trace."""

    def refuse(self) -> NoReturn:
        raise NotImplementedError


def _constant(leaf: Any) -> Source:
    return leaf.refuse() if isinstance(leaf, Unavailable) else Source("constant", leaf)


class Written(NamedTuple):
    path: Path
    where: SourceLine | None


class Source(NamedTuple):
    """Of a leaf that is new in a container: an "argument" by its path, a "constant", or an "array" or a "number".

    The detail of an array is whether it is no scalar, though it has no axes.
    """

    kind: str
    detail: Any = None


class Refilled(NamedTuple):
    """A container, with the keys that it has now, and its children as a list of trees."""

    path: Path
    keys: list[Any]
    nesting: pytrees.Structure
    sources: list[Source]

    def children(self, arguments: dict[Any, Any], values: Iterator[Array]) -> dict[Any, Any]:
        return dict(
            zip(self.keys, self.nesting.unflatten([_leaf(source, arguments, values) for source in self.sources]))
        )


def name_of_path(path: Path) -> str:
    return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])


def parts_of(tree: Any) -> Iterator[tuple[Path, Any, dict[Any, Any] | None]]:
    """Each part with its path, and if it is a container, its children."""
    pending = collections.deque[tuple[Path, Any, tuple[int, ...]]]([((), tree, ())])
    while pending:
        path, part, around = pending.popleft()
        children = pytrees.children(part)
        yield path, part, children
        if children and id(part) not in around:
            inside = (*around, id(part))
            pending += (((*path, key), child, inside) for key, child in children.items())


def part_at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = pytrees.child(tree, key)
    return tree


class TrackedArguments:
    """The arguments as a traced function gets them, from before it runs. `own` are the arrays that were made for it."""

    def __init__(self, arguments: dict[Any, Any], own: Collection[Array]) -> None:
        self._parts, identities = list(parts_of(arguments)), set(map(id, own))
        self._own = [(path, part, part._type) for path, part, _ in self._parts if id(part) in identities]

    def leaves_by_path(self) -> Iterator[tuple[Path, Any]]:
        return ((path, part) for path, part, children in self._parts if children is None)

    def leaves(self) -> list[Any]:
        return [part for _, part in self.leaves_by_path()]

    def written(self) -> list[tuple[Written, Array]]:
        changed = ((path, x) for path, x, type in self._own if is_written(x) or x._type != type)
        return [(Written(path, x._place.memory.first_write), x) for path, x in changed]

    def refilled(self) -> list[tuple[Path, Any, dict[Any, Any], dict[Any, Any]]]:
        """Each container that has changed, with its children before and now."""
        containers = ((path, part, before) for path, part, before in self._parts if before is not None)
        return [(*each, now) for each in containers if (now := pytrees.changed_children(*each[1:])) is not None]

    def undo(self) -> None:
        for _, container, before, _ in self.refilled():
            pytrees.refill(container, before)

    def collect(self, converts_numpy: bool = False) -> tuple[Changes, list[Array]]:
        """The changes, and the values that they need. A compiled call must make its NumPy arrays anew each time."""
        written = self.written()
        values, refills, paths = [x for _, x in written], [], {id(part): path for path, part, _ in self._parts}
        for path, _, _, children in self.refilled():
            leaves, nesting = pytrees.flatten_until(list(children.values()), lambda part: id(part) in paths)
            sources = []
            for leaf in leaves:
                if id(leaf) in paths and not isinstance(leaf, int | float | str | None):
                    sources.append(Source("argument", paths[id(leaf)]))
                elif isinstance(leaf, Operators) or (converts_numpy and isinstance(leaf, np.ndarray)):
                    sources.append(_passed_out(leaf, values))
                else:
                    sources.append(_constant(leaf))
            refills.append(Refilled(path, list(children), nesting, sources))
        return Changes([each for each, _ in written], refills), values


def _passed_out(leaf: Any, values: list[Array]) -> Source:
    values.append(as_array(leaf))
    return Source("number") if is_weak(as_operand(leaf)) else Source("array", layouts.strides_of(leaf) == ())


def _is_of_this_trace(x: Any) -> bool:
    return x._trace is current_trace() if isinstance(x, Array) else isinstance(x, Operators)


def _holds_traced(tree: Any) -> bool:
    return any(_is_of_this_trace(part) or isinstance(part, Unavailable) for _, part, _ in parts_of(tree))


def with_outside(changes: Changes, values: list[Array], watch: Watch) -> tuple[Changes, list[Array]]:
    """Adds what the function has written to arrays from outside, and the traced values that it has stored there."""
    found = [(probe, probe.entries()) for probe in watch.changed_places()]
    stored, values = [], list(values)
    for probe, entries in [(probe, entries) for probe, entries in found if _holds_traced(entries)]:
        leaves, nesting = pytrees.flatten_until(list(entries.values()), lambda part: not _holds_traced(part))
        sources = [_passed_out(x, values) if _is_of_this_trace(x) else _constant(x) for x in leaves]
        stored.append((probe, Refilled((), list(entries), nesting, sources)))
        probe.restore()
    outside = claim_outside()
    return changes._replace(stored=stored, outside=outside), values + [memory.contents for memory in outside]


def claim_outside() -> list[Memory]:
    """The memories of outer traces that the current one has written. The caller passes their contents out."""
    trace = current_trace()
    assert trace is not None
    trace.is_claimed = True
    return list(trace.written)


class Changes(NamedTuple):
    written: Sequence[Written] = ()
    refilled: Sequence[Refilled] = ()
    outside: Sequence[Memory] = ()
    # Variables, attributes and containers outside, each with the probe that sets its entries.
    stored: Sequence[tuple[Probe, Refilled]] = ()

    def __bool__(self) -> bool:
        return bool(self.written or self.refilled or self.outside or self.stored)

    def apply(
        self,
        arguments: dict[Any, Any],
        values: Sequence[Array],
        watch: Watch | None = None,
        given: Mapping[Path, Any] = {},
    ) -> None:
        """All or nothing.

        `watch` has what the function may have read from outside. `given` are its leaves, if some were the caller's own.
        """
        parts, remaining = list(parts_of(arguments)), iter(values)
        targets = [(part_at(arguments, each.path), each, next(remaining)) for each in self.written]
        refills = [(part_at(arguments, each.path), each) for each in self.refilled]
        self._check_apart(parts, watch.arrays if watch else (), given)
        for target, each, value in targets:
            check_target(target, value, name_of_path(each.path), each.where)
        fillings = []
        for container, refill in refills:
            if sum(part is container for _, part, _ in parts) > 1:
                raise AliasError(f"the function changes {name_of_path(refill.path)}, which it is given twice", _HINT)
            if watch and (other := watch.name_of_container(container)):
                raise AliasError(f"the function changes {name_of_path(refill.path)}, and also reads {other}", _HINT)
            fillings.append((container, refill.children(arguments, remaining)))
        for target, _, value in targets:
            write_back(target, value)
        for container, contents in fillings:
            pytrees.refill(container, contents)
        for probe, refill in self.stored:
            probe.fill(refill.children(arguments, remaining))
        for memory, value in zip(self.outside, remaining):
            write(whole_of(memory), value)

    def _check_apart(
        self, parts: list[tuple[Path, Any, Any]], others: Sequence[tuple[str, Any]], given: Mapping[Path, Any]
    ) -> None:
        leaves = [(path, part) for path, part, children in parts if children is None]
        positions = {path: position for position, (path, _) in enumerate(leaves)}
        find = overlap.finder([part for _, part in (*leaves, *others)])
        for path, where in self.written:
            if path in positions and (found := find(positions[path])) is not None:
                name = name_of_path(leaves[found][0]) if found < len(leaves) else others[found - len(leaves)][0]
                raise AliasError(f"this changes {name_of_path(path)}, which shares memory with {name}", _HINT, where)
        for path, part in leaves if self.outside else ():
            place = part._place if isinstance(part, Array) and given.get(path) is not part else None
            if place is not None and place.memory in self.outside:
                message = f"this changes an array from outside, which shares memory with {name_of_path(path)}"
                raise AliasError(message, _HINT, place.memory.last_write)


def require_unshared(arguments: dict[Any, Any], given: dict[Any, Any], changed: Sequence[Probe]) -> None:
    """The function has `changed` these outside it. In the containers that it was `given`, copies did not follow."""
    if not changed:
        return
    own = {id(part) for _, part, _ in parts_of(given)}
    for path, part, children in parts_of(arguments):
        for probe in changed if children is not None and id(part) not in own else ():
            if probe.holder is part:
                probe.restore()
                raise AliasError(f"the function changes {probe.name}, and is given it as {name_of_path(path)}", _HINT)


def whole_of(memory: Memory) -> Array:
    x = memory.whole()
    x._strides = None if x.ndim else ()
    return x


def _leaf(source: Source, arguments: dict[Any, Any], values: Iterator[Array]) -> Any:
    if source.kind in ("argument", "constant"):
        return part_at(arguments, source.detail) if source.kind == "argument" else source.detail
    value = as_new(next(values), () if source.detail else None)
    if source.kind == "number":
        return value.item() if value._trace is None else weakened(value)
    return value


def check_target(target: Any, value: Array, name: str, where: SourceLine | None) -> None:
    """Raise what writing `value` to an argument would."""
    if isinstance(target, Array):
        require_writable(target, where)
    elif not isinstance(target, np.ndarray) and not hasattr(target, "__dlpack__"):
        raise DTypeError(f"this changes {name}, which is a {type(target).__name__}", "Pass an array.", where)
    elif gpu := gpu_of(target):
        message = f"this changes {name}, and tfc does not write to another library's memory on {gpu}"
        raise ReadOnlyError(message, "Pass tfc.asarray of it, or return the new value.", where)
    elif not _shared(target).flags.writeable:
        raise ReadOnlyError(f"assignment destination is read-only: this changes {name}", "Pass a copy of it.", where)
    elif value._trace is not None:
        message = f"this changes {name}, a NumPy array that is used again and cannot hold a traced value"
        abandon(_shared(target), EffectError(message, "Make it with tfc.zeros or like=x, or pass a copy of it.", where))


def invalidate(target: Any, name: str, where: SourceLine | None) -> None:
    """`target` should have changed, to a value that is not at hand. Using it again is an error."""
    error = AliasError(
        f"this changes {name} in a loop that changes its sizes, and it is used again", "Copy it first.", where
    )
    if isinstance(target, Array):
        place_of(target).memory.invalidate(error)
    else:
        abandon(_shared(target), error)


def _shared(target: Any) -> np.ndarray:
    if isinstance(target, np.ndarray):
        return target
    data = borrow(target)
    if not np.may_share_memory(data, borrow(target)):  # It was converted, so no write would reach it.
        data.flags.writeable = not data.size
    return data


def write_back(target: Any, value: Array) -> None:
    if isinstance(target, Array):
        if target._type.shape != value._type.shape:
            set_shape(target, value.shape)
        write(target, value)
    elif value._trace is None:
        if isinstance(target, np.ndarray) and target.shape != value._type.shape:
            target.shape = value._type.shape  # type: ignore[assignment]
        _shared(target)[...] = value._data.reshape(target.shape)  # type: ignore[union-attr]


def laid_out_like(x: Array, leaf: Any) -> Array:
    """`x`, which stands for the argument `leaf`, with its layout, and mutable if that is."""
    x._strides = layouts.strides_of(leaf)
    return x
