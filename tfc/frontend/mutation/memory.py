"""What an array and its views share, and how a write reaches them all.

A memory holds one value. A write through a view goes back along the view's steps and gives the memory a new value.
Each view reads that anew when it is next used. Only where nothing else holds the old value is its data overwritten.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tfc.frontend.core.array import Array, TracedTensor, Tracer, Variable
from tfc.frontend.core.attempts import take_over
from tfc.frontend.core.bind import lazy_operand
from tfc.frontend.core.journal import current_journal, unrepeatable
from tfc.frontend.core.nodes import Output, Tape, is_recording, leaf, recording
from tfc.frontend.core.trace import LAZY, Trace, current_scope, current_trace, expect, resumed
from tfc.frontend.mutation.aliases import Aliases, Link
from tfc.frontend.mutation.layouts import Doubt, complete_order
from tfc.frontend.mutation.steps import Steps
from tfc.ir import ops
from tfc.ir.errors import AliasError, Error, TracerError
from tfc.ir.locks import new_lock
from tfc.ir.module import Value
from tfc.ir.relations import Relation
from tfc.ir.source import SourceLine, user_line
from tfc.ir.types import Axes, inverse_permutation

# An array's own `__class__` is a property.
_set_class = object.__dict__["__class__"].__set__
_place_of_stale = Array.__dict__["_place"].__get__
# So many of a memory's views may be dead before they are swept out.
_SPARE_REFERENCES = 64
_joining = new_lock(reentrant=True)


class Place(NamedTuple):
    """Where an array lies in a memory."""

    memory: Memory
    steps: Steps = ()
    is_read_only: bool = False
    # The trace that the sizes and positions in the steps belong to.
    trace: Trace | None = None
    is_recording: bool = True
    # The place and the key that it was indexed from.
    origin: tuple[Place, Any] | None = None
    # `x.flat`, of which a part is a copy.
    is_flat: bool = False
    # The array that the memory started as, after its shape has been set.
    is_root: bool = False


# A named tuple's own constructor takes three times as long.
_new_tuple, _WHOLE = tuple.__new__, tuple(Place._field_defaults.values())


def _refresh_first(x: Array, name: str) -> Any:
    memory = _place_of_stale(x).memory
    if name == "__class__" and current_trace() is None and not issubclass(type(x), type(memory.contents)):
        return type(memory.contents)
    memory.refresh(x)
    return getattr(x, name)


# The class of a view from a write to its memory until its next use. So no other array pays for a check.
STALE = {
    kind: type(kind.__name__, (kind,), {"__slots__": (), "__getattribute__": _refresh_first})
    for kind in (Array, Tracer, TracedTensor, Variable)
}


class Memory:
    # Each view makes a memory of its array, and few of those are ever written.
    first_write: SourceLine | None = None
    last_write: SourceLine | None = None
    writes, is_reshaped = 0, False
    _prune_at = _SPARE_REFERENCES
    _aliases: Aliases | None = None
    # The NumPy array that it stands for, which no write can reach.
    original: np.ndarray | None = None

    def __init__(self, root: Array) -> None:
        self._contents, self._device = root._snapshot(), root._device
        self._layout = root._strides, root._type.shape
        self.born = root._born
        self.is_argument = type(root._value) is Value and root._value.producer is None
        # The leaf of a tape or a graph that it started as. Derivatives are still taken for that.
        self.leaf: Output | None = root._value if _is_leaf(root._value) else None
        # While NumPy or another library holds its data, that may change at any time, and must stay where it is.
        self.exports: dict[Hashable, Any] = {}
        self._arrays: list[weakref.ref[Array]] = []
        self._unsettled: list[tuple[Doubt, Error]] = []

    @property
    def _order(self) -> Axes:
        return complete_order(*self._layout)

    @property
    def contents(self) -> Array:
        return self._contents._snapshot()

    @property
    def is_concrete(self) -> bool:
        return self._contents._trace is None

    def add(self, x: Array, place: Place) -> Array:
        """`x` holds the present value of `place`."""
        x._place = place
        self._arrays.append(weakref.ref(x))  # It needs no lock, since nothing replaces the list or its end.
        if len(self._arrays) > self._prune_at:
            with _joining:
                self._arrays.extend([each for each in self._take_arrays() if each() is not None])
                self._prune_at = 2 * len(self._arrays) + _SPARE_REFERENCES
        return x

    def _take_arrays(self) -> list[weakref.ref[Array]]:
        taken = self._arrays[:]
        del self._arrays[: len(taken)]
        return taken

    def whole(self) -> Array:
        return self.add(self.contents, Place(self))

    def doubt(self, copy: Memory, link: Link) -> None:
        """`copy` was made from it, where NumPy might have made a view."""
        if (journal := current_journal()) is not None:
            journal.doubts.append((self, copy, link))
        with _joining:
            self._aliases, copy._aliases = self._aliases or Aliases(self), copy._aliases or Aliases(copy)
            copy._aliases.add_source(self._aliases, link)

    def may_be(self, other: Memory) -> bool:
        """Whether NumPy might have one memory for the two."""
        return self is other or (self._aliases is not None and any(x is other for x, _ in self._aliases.relatives()))

    def sources(self) -> list[Memory]:
        """Itself, and those that it might be a view of."""
        return [self] if self._aliases is None else self._aliases.sources()

    def differs_from(self, other: Memory) -> None:
        """Though the two may have a source in common."""
        if self._aliases is not None and other._aliases is not None:
            self._aliases.set_apart(other._aliases)

    @property
    def is_unsettled(self) -> bool:
        return bool(self._unsettled)

    def refresh(self, x: Array) -> None:
        place, value = _place_of_stale(x), self.contents
        self._settle()
        if place.steps:
            with resumed(_home(value, place)), recording(place.is_recording):
                for step in place.steps:
                    value = step.read(value)
        self._show(x, value, place)

    def _show(self, x: Array, value: Array, place: Place) -> None:
        _set_class(x, type(value))
        x._host, x._resident, x._value, x._trace = value._host, value._resident, value._value, value._trace
        x._device = value._device
        self.add(x, place)

    def invalidate(self, error: Error, doubt: Doubt = None) -> None:
        """Unless `doubt` holds, NumPy's array may have changed where this one has not. Its next use finds out."""
        self._unsettled.append((doubt, error))
        if self.original is not None:
            take_over(self.original)
        trace = current_trace()
        while trace is not None and trace.is_block:
            trace.invalidated += [(self, self._unsettled[-1])] * (self.born < trace.serial)
            trace = trace.parent
        if self.exports or self.original is not None or (trace is not None and self.born < trace.serial):
            self._settle()
        else:
            self._expire()

    def revalidate(self, reason: tuple[Doubt, Error]) -> None:
        """The trace in which it lost its value is not used."""
        self._unsettled = [each for each in self._unsettled if each is not reason]

    def _settle(self) -> None:
        while self._unsettled:
            doubt, error = self._unsettled[-1]
            if doubt is None or not all(_is_granted(relation, error) for relation in doubt):
                raise error
            self._unsettled.pop()

    def _expire(self) -> list[Array]:
        """Its arrays let go of their values. Returns those that are the whole of it."""
        with _joining:
            arrays = [x for each in self._take_arrays() if (x := each()) is not None]
        for x in arrays:
            x._host = x._resident = None
            _set_class(x, STALE[type(self._contents)])
        return [x for x in arrays if not _place_of_stale(x).steps]

    def _publish(self, wholes: list[Array]) -> None:
        for x in wholes:
            self._show(x, self._contents, _place_of_stale(x))

    def before_write(self) -> None:
        unrepeatable()
        trace, where = current_trace(), user_line()
        if self.original is not None:
            refuse_traced_write(self.original)
        self._settle()
        self.first_write, self.last_write = self.first_write if self.writes else where, where
        self.writes += 1
        current_scope().uses_layouts |= self.is_reshaped
        for other, link in self._aliases.relatives() if self._aliases else ():
            other.invalidate(AliasError(link.message, link.hint, where), link.doubt)
        if trace is not None and self.born < trace.serial and self not in trace.written:
            if not self.exports:
                trace.written[self] = self.contents, where
            elif trace.is_staged:
                raise lent_error()

    def replace(self, value: Array) -> None:
        value = value._snapshot()
        if value._host is not None or value._resident is not None:
            if value._resident is not None and value._device is not self._device:
                value._host, value._resident = value._data, None
            value._device = self._device
        if self.leaf and type(value._trace) is Tape and not is_recording.get():
            value = self._next_leaf(value._host, value._trace)
        self._contents = value
        self._publish(self._expire())

    def _next_leaf(self, data: np.ndarray, tape: Tape) -> Variable:
        output = leaf(self._contents._type, data)
        output.node.original = self.leaf.node if self.leaf and not is_recording.get() else None
        return Variable(data, output, tape, device=self._device)

    def of_its_kind(self, value: Array) -> Array:
        """A variable or a lazy tensor stays one when all of it gets a plain value."""
        record = self._contents._trace
        if value._trace is None and self.leaf and type(record) is Tape:
            return self._next_leaf(value._known("the value of a variable"), record)
        if value._trace is None and record is LAZY and current_trace() is None:
            return TracedTensor(None, LAZY.emit(ops.stop_gradient, [lazy_operand(value)], {})[0], LAZY)
        return value

    def restore(self, contents: Array) -> None:
        """Undo the writes of a trace."""
        self.exports, self._contents = {}, contents
        self._publish(self._expire())

    def with_buffer(self, use: Callable[[np.ndarray], None]) -> None:
        """`use` gets the data, which nothing else holds as a value, in the order that NumPy would have it."""
        wholes, contents = self._expire(), self._contents
        try:
            contents._host, contents._resident = contents._data, None
            if not self.exports and not self._owns_data():
                in_order = np.array(contents._host.transpose(self._order), order="C")
                contents._host = in_order.transpose(inverse_permutation(self._order))
                del in_order
            use(contents._host)
        finally:
            self._publish(wholes)

    def is_held_only_by(self, x: Array) -> bool:
        return x._resident is None and x._host is self._contents._host and self._owns_data(holders=2)

    def _owns_data(self, holders: int = 1) -> bool:
        """Every value that shares the data holds it, or its base. So their counts of references tell."""
        contents = self._contents
        return (
            sys.getrefcount(contents._host) == holders + 1
            and (contents._host.base is None or sys.getrefcount(contents._host.base) == 2)
            and not isinstance(getattr(contents._host.base, "base", None), np.ndarray)
            and contents._host.flags.writeable
            and contents._host.transpose(self._order).flags.c_contiguous
        )


def _is_granted(relation: Relation, error: Error) -> bool:
    verdict = relation.decide()
    return expect(relation, error.message, error.hint, AliasError) if verdict is None else verdict


def _is_leaf(value: Any) -> bool:
    return type(value) is Output and (value.node.op is None or value.data is not None)


def leaf_of(x: Array) -> Any:
    """The output that `x` stands for as a leaf: its first, if it has been changed since."""
    place = x._place
    if place is None or (place.steps and not place.is_root) or (x._trace is LAZY and _is_leaf(x._value)):
        return x._value
    return place.memory.leaf or x._value


def _home(contents: Array, place: Place) -> Trace | None:
    """The outermost trace in which a view can be read. In a body inside that, its value would be lost with the body."""
    owners = [trace for trace in (contents._trace, place.trace) if type(trace) is Trace]
    innermost, current = max(owners, key=lambda trace: trace.depth, default=None), current_trace()
    return innermost if innermost is None or (current and current.is_within(innermost)) else current


def lent_error() -> TracerError:
    hint = "Copy what np.asarray gave, as np.array does, or write to x.copy()."
    return TracerError("a traced change cannot reach an array whose memory NumPy or another library holds", hint)


def refuse_traced_write(target: np.ndarray) -> NoReturn:
    take_over(target)
    hint = "Pass it as an argument, or make it in the function, or make it with tfc.zeros, np.zeros_like(x) or like=x."
    raise TracerError("a NumPy array from outside the function cannot hold a traced value", hint)


def place_of(x: Array) -> Place:
    if x._place is None:
        with _joining:
            if x._place is None:
                memory = Memory(x)
                memory.add(x, _new_tuple(Place, (memory, *_WHOLE)))
    return x._place


def memory_of(x: Array) -> Memory:
    """Without reading `x`, which may have lost its value."""
    place = _place_of_stale(x)
    return (place or place_of(x)).memory


def writes_to(x: Array) -> int:
    return 0 if x._place is None else x._place.memory.writes


def is_written(x: Array) -> bool:
    return writes_to(x) > 0


def is_from_outside(x: Array, trace: Trace) -> bool:
    return (x._born if x._place is None else x._place.memory.born) < trace.serial


def is_concrete(x: Array) -> bool:
    return x._trace is None and (x._place is None or x._place.memory.is_concrete)
