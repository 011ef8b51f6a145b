"""What a compiled loop carries. It grows with each trace of the body, until one changes nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import NotAsPython
from tfc.frontend.mutation.layouts import UNKNOWN, Strides
from tfc.frontend.mutation.memory import Memory, memory_of, place_of
from tfc.frontend.python.blocks import KIND, Block, parts_of
from tfc.frontend.python.jumps import Jump
from tfc.frontend.python.merging import Part, Path, Slot, Spoiled, merged, mismatch
from tfc.frontend.python.notes import notes
from tfc.frontend.python.places import Place, Surroundings
from tfc.frontend.transforms.loops import with_free_sizes
from tfc.ir import dims
from tfc.ir.dims import Shape
from tfc.ir.errors import MismatchError
from tfc.ir.types import TensorType


class Form(NamedTuple):
    """Of a carried leaf, in every step."""

    type: TensorType
    is_weak: bool
    strides: Strides


class _Found(NamedTuple):
    """What an earlier trace of the same loop carried: by name and keys, the first and the last dtype of each leaf."""

    leaves: dict[Path, tuple[Any, Any]]
    memories: list[Memory]
    written: set[str]


def _by_name(path: Path) -> Path:
    return path[0].name, *path[1:]


class Carry:
    """`jump` is the way in which the steps before the loop have ended. `is_cautious` refuses sizes that change."""

    def __init__(self, around: Surroundings, jump: Jump | None, takes_a_step: bool, is_cautious: bool) -> None:
        self._around, self._site, self._jump = around, around.site, jump
        self._takes_a_step, self._is_cautious = takes_a_step, is_cautious
        self._found: _Found = notes().carried.get(self._site.number, _Found({}, [], set()))
        # For each place, its first value and those that the traces of the body have given it.
        self.parts: dict[Place, list[Part | None]] = {}
        self.forms: dict[Path, Form] = {}
        self.varying: Shape = ()
        # The shapes of the zeros that start the leaves without a first value.
        self.fillers: dict[Path, Shape] = {}
        # The symbols that the traces of the body have bound, and those among them that count its steps.
        self._per_step: set[str] = set()
        self.counters: set[str] = set()
        # The memories from outside that a trace has been seen to write. At first, those of an earlier loop are carried.
        self._written: list[Memory] = []
        arrays = ((name, x) for name, x in around.watch.arrays if isinstance(x, Array) and not x._is_scalar)
        reached = ((name, place_of(x).memory) for name, x in arrays)
        self.memories = list(
            dict.fromkeys(x for name, x in reached if name in self._found.written or x in self._found.memories)
        )
        # Each thing that is carried from the start saves a trace of the body.
        for name in sorted(self._site.assigned & self._site.live_at_entry & around.variables.keys()):
            self._add(around.variables[name])
        self.parts |= {place: [part] for place, part in parts_of(jump, None).items()}
        self._merge()

    @property
    def places(self) -> list[Place]:
        """Without those of the jump."""
        return [place for place in self.parts if place.container is not None]

    @property
    def spoiled(self) -> list[Place]:
        return [place for place, each in self.merged.items() if type(each.constant) is Spoiled]

    def widen(self, block: Block) -> bool:
        """Returns whether this trace of the body has changed anything that it took to be fixed."""
        forms, spoiled, carried = self.forms, self.spoiled, self.memories
        self._per_step |= block.symbols | dims.symbols(self.varying)
        for place, part in block.parts.items():
            if place not in self.parts and part is not None:
                self._add(place)
            if place in self.parts:
                self.parts[place].append(part)
        self._merge()
        # What was written under a name that is carried from now on may never be written again.
        firsts = [slot.parts[0] for slot in self.slots if slot.path not in forms]
        passed = [part.memory for part in firsts if part is not None and isinstance(part.value, Array)]
        self._written = [memory for memory in dict.fromkeys([*self._written, *block.memories]) if memory not in passed]
        if set(self._written) != set(carried):
            self.memories = list(self._written)
        return self.memories is not carried or self.forms != forms or self.spoiled != spoiled

    def remember(self) -> None:
        leaves = {
            _by_name(slot.path): (_dtype_of(slot.parts[0]), (form.type.dtype, form.is_weak))
            for slot, form in zip(self.slots, self.forms.values())
            if slot.parts[0] is not None
        }
        arrays = ((name, x) for name, x in self._around.watch.arrays if issubclass(type(x), Array))
        written = {name for name, x in arrays if memory_of(x) in self.memories}
        notes().carried[self._site.number] = _Found(leaves, self.memories, written)

    def reached_otherwise(self) -> list[Any]:
        """The arrays that the body can reach by names that are not carried."""
        blanks = dict.fromkeys(self.forms)
        return self._around.arrays_reached_with({x: self.merged[x].value(blanks, lambda _: False) for x in self.places})

    def _add(self, place: Place) -> None:
        is_overwritten = self._takes_a_step and place.is_own and place.name not in self._site.live_at_entry
        self.parts[place] = [None if is_overwritten else Part(place.get(), None)]

    def _is_traced(self, path: Path) -> bool:
        """Whether to carry a leaf that has not been seen to change."""
        place, *keys = path
        if place.container is None:
            return place is KIND and self._jump is not None
        if any(_by_name(path) == known[: len(path)] for known in self._found.leaves):
            return True
        first = self.parts[place][0]
        return not keys and place.is_own and place.name in self._site.live_at_entry and _is_number(first)

    def _merge(self) -> None:
        with blaming_first_values(self._around):
            self.merged = {
                place: merged(
                    (place,), place.name, parts, place.is_own and place.name in self._site.unsure, self._is_traced
                )
                for place, parts in self.parts.items()
            }
            self.slots = [slot for each in self.merged.values() for slot in each.slots()]
            forms = {slot.path: self._form_of(slot) for slot in self.slots}
        for place in self.spoiled:
            error = self.merged[place].constant.error
            error.loop = error.loop or self._around
        types = [form.type for form in forms.values()]
        givens = (slot.parts[-1] if slot.parts[1:] else None for slot in self.slots)
        last = [type if part is None else part.array._type for part, type in zip(givens, types)]
        types, added = with_free_sizes(types, last, self.varying)
        if added and self._is_cautious and not self._has_sizes_from_data(last):
            raise NotAsPython("the sizes of an array change from step to step")
        self.varying += added
        self.forms = {path: form._replace(type=type) for (path, form), type in zip(forms.items(), types)}

    def _has_sizes_from_data(self, given: list[TensorType]) -> bool:
        """Or sizes that are symbolic anyway, which Python's own loop could not keep plain either."""
        changed = [new for new, slot in zip(given, self.slots) if new.shape != slot.used[0].array._type.shape]
        return not any(type.is_static or dims.symbols(type.shape) & self.counters for type in changed)

    def _form_of(self, slot: Slot) -> Form:
        (dtype, is_weak), first, old = slot.dtype(), slot.parts[0], self.forms.get(slot.path)
        if first is not None and not first.array._is_weak and first.array.dtype != dtype:
            raise mismatch(slot.name, [part.describe() for part in slot.used])
        start, end = self._found.leaves.get(_by_name(slot.path), (None, None))
        if first is not None and is_weak and start == _dtype_of(first) and np.can_cast(dtype, end[0], "same_kind"):
            dtype, is_weak = end
        shape = old.type.shape if old else slot.used[0].array._type.shape
        if first is None and not old:
            shape = self.fillers[slot.path] = tuple(
                0 if dims.symbols([size]) & self._per_step else size for size in shape
            )
        return Form(TensorType(dtype, shape), is_weak, UNKNOWN if old and old.strides is UNKNOWN else slot.strides)


@contextmanager
def blaming_first_values(around: Surroundings) -> Iterator[None]:
    """A mismatch in here may be gone once Python has run a step of this loop."""
    try:
        yield
    except MismatchError as error:
        error.loop = error.loop or around
        raise


def _dtype_of(part: Part) -> tuple[np.dtype, bool]:
    return part.array.dtype, part.array._is_weak


def _is_number(part: Part | None) -> bool:
    return part is not None and part.is_numeric and part.strides is None and not part.array.ndim
