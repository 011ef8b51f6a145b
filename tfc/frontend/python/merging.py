"""One value for those that a place has on several ways. What they agree on stays Python's, and the rest is traced."""

from __future__ import annotations

import collections
import copy
import dataclasses
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.callers import Owner, owner_of
from tfc.frontend.core.conversion import as_array, as_operand, check, result_type, weakened
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.registry import Static
from tfc.frontend.core.sizes import SymbolicSize
from tfc.frontend.core.sparsity import SciPy, is_scipy_class
from tfc.frontend.core.trace import Trace
from tfc.frontend.environment.probes import MISSING
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.mutation.layouts import UNKNOWN, Strides, strides_of
from tfc.frontend.mutation.memory import Memory, memory_of
from tfc.frontend.python.jumps import UNUSED
from tfc.frontend.python.notes import attempt
from tfc.frontend.python.plain_lists import is_none_unknown
from tfc.frontend.python.stand_ins import is_numeric, memory_for
from tfc.ir.errors import AliasError, ArgumentError, MismatchError, RaisedError, TracerError, name_for_raising
from tfc.ir.locks import cached_property
from tfc.ir.source import user_line
from tfc.ir.types import DTYPE_NAMES

Path = tuple[Any, ...]
_MAX_DEPTH = 8
_NONE, _UNBOUND = "None", "without a value"
_NUMBERS = frozenset({bool, int, float, complex, *(dtype.type for dtype in DTYPE_NAMES)})


def mismatch(name: str, found: Sequence[str]) -> MismatchError:
    message = f"{name} is {' or '.join(dict.fromkeys(found))}, depending on traced values"
    return MismatchError(message, "Give it one kind of value, with one dtype and number of axes, on every way.")


@dataclasses.dataclass
class Unsure:
    """In a variable that has a value only on some ways. On the others it is `otherwise`."""

    value: Any
    is_bound: Any
    name: str
    otherwise: str


@dataclasses.dataclass
class Spoiled:
    """In a variable whose values do not fit together. That matters only if it is read."""

    error: Exception


def bound(value: Any) -> Any:
    if type(value) is Spoiled:
        raise value.error
    if type(value) is not Unsure:
        return value
    if value.otherwise == _NONE:
        message = f"{value.name} is None here, and compiled code can only ask whether it is"
        check(as_array(value.is_bound), ArgumentError, message, f"Test `{value.name} is None` first.")
    else:
        message = f"{name_for_raising(UnboundLocalError)}: the variable {value.name} has no value here"
        check(as_array(value.is_bound), RaisedError, message)
    return value.value


def is_none(value: Any) -> Any:
    if type(value) is Unsure and value.otherwise == _NONE:
        return weakened(~as_array(value.is_bound))
    if is_none_unknown(value):
        raise TracerError("whether this item of a list is None depends on a traced index", "Fill the list beforehand.")
    return bound(value) is None


def _children(value: Any) -> dict[Any, Any] | None:
    kind = type(value)
    if kind is Spoiled or (dataclasses.is_dataclass(value) and isinstance(value, type)):
        return None
    if (children := pytrees.children(value)) is not None:
        return children
    module = sys.modules.get(kind.__module__)
    is_plain = kind.__new__ is object.__new__ and hasattr(value, "__dict__") and not hasattr(kind, "__slots__")
    is_users = is_plain and (module is None or owner_of(vars(module)) is Owner.USER)
    return dict(vars(value)) if is_users or kind is SimpleNamespace else None


def _with_children(example: Any, children: dict[Any, Any], is_blank: bool) -> Any:
    if pytrees.registration_of(type(example)):
        # Its unflatten function may look at the arrays.
        return tuple(children.values()) if is_blank else pytrees.rebuilt(children)
    if isinstance(example, tuple):
        return tuple.__new__(type(example), children.values())
    new = copy.copy(example)
    if isinstance(new, dict | list | collections.deque) or dataclasses.is_dataclass(new):
        pytrees.refill(new, children)
    else:
        vars(new).update(children)
    return new


class Part:
    """A value as it was at the end of a block. `trace` is that of the block, or None for one from before it."""

    def __init__(self, value: Any, trace: Trace | None, depth: int = 0) -> None:
        self.value, self.trace, self.children = value, trace, None
        kind = type(value)
        self.strides: Strides = strides_of(value) if issubclass(kind, Array | np.ndarray) else None
        self.is_numeric = issubclass(kind, Operators) or kind in _NUMBERS or is_numeric(value)
        # Whether it can be used only inside that block.
        self.is_local = trace is not None and (kind is np.ndarray or issubclass(kind, Operators))
        if issubclass(kind, Operators):
            self.array = as_operand(value)._snapshot()  # type: ignore[union-attr]
            self.is_local &= trace is not None and (not issubclass(kind, Array) or value._born >= trace.serial)
        elif depth < _MAX_DEPTH and not self.is_numeric and (children := _children(value)) is not None:
            self.children = {key: Part(child, trace, depth + 1) for key, child in children.items()}
            self.is_local = any(child.is_local for child in self.children.values())

    @cached_property
    def array(self) -> Array:
        """A number or a NumPy array is converted only if it has to be traced."""
        return weakened(as_array(self.value), type(self.value) in (bool, int, float, complex))

    @cached_property
    def memory(self) -> Memory | None:
        """None for what cannot change."""
        if type(self.value) is np.ndarray:
            return memory_for(self.value)
        is_mutable = issubclass(type(self.value), Array) and (self.strides is not None or self.array.ndim)
        return memory_of(self.value) if is_mutable else None

    def describe(self) -> str:
        if self.value is MISSING or self.value is None:
            return _NONE if self.value is None else _UNBOUND
        if self.is_numeric:
            return str(self.array._type)
        size = (
            ""
            if self.children is None
            else f" of {list(self.children) if type(self.value) is dict else len(self.children)}"
        )
        return repr(self.value) if isinstance(self.value, str | Static) else f"a {type(self.value).__name__}{size}"


def _is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is Static:
        return bool(a == b)
    if type(a) is SymbolicSize:
        return a.expression == b.expression and a.is_numpy == b.is_numpy
    return (type(a) in _NUMBERS or type(a) in (str, bytes)) and repr(a) == repr(b)


def _child(part: Part | None, key: Any) -> Part | None:
    return None if part is None or part.children is None else part.children[key]


def _with_own_matrices(parts: Sequence[Part | None]) -> Sequence[Part | None]:
    """SciPy's sparse matrix becomes tfc's if another way has another one."""
    values = [part.value for part in parts if part is not None and part.value is not UNUSED]
    are_sparse = all(is_scipy_class(type(x)) or isinstance(x, SciPy.own_class) for x in values)
    if not are_sparse or len(set(map(id, values))) < 2:
        return parts
    return [Part(SciPy.as_constant(x.value), x.trace) if x and is_scipy_class(type(x.value)) else x for x in parts]


class Slot(NamedTuple):
    """A traced leaf. It has a part for each way, or None where nothing will read it."""

    path: Path
    name: str
    parts: list[Part | None]

    @property
    def used(self) -> list[Part]:
        return [part for part in self.parts if part is not None]

    @property
    def strides(self) -> Strides:
        found = [part.strides for part in self.used]
        if not self.used[0].array.ndim:
            return () if all(each == () for each in found) else None
        return None if all(each is None for each in found) else UNKNOWN

    def dtype(self) -> tuple[np.dtype, bool]:
        """With whether it stands for a Python number. Scalars are promoted, since nothing can be written to them."""
        arrays = [part.array for part in self.used]
        dtype, kinds = result_type(*arrays), {x.dtype.kind for x in arrays}
        fits = all(x.ndim == arrays[0].ndim and (x.dtype == dtype or not x.ndim) for x in arrays)
        if not fits or (dtype.kind == "f" and kinds <= set("biu")):
            raise mismatch(self.name, [part.describe() for part in self.used])
        return dtype, all(x._is_weak for x in arrays)

    def dtype_of_either(self) -> tuple[np.dtype, bool]:
        """As `dtype`, but a Python number keeps its width, if it may be the one that goes on."""
        dtype, is_weak = self.dtype()
        wide = np.result_type(dtype, *(part.array.dtype for part in self.used))
        numbers = (part.array for part in self.used if part.array._is_weak)
        is_neutral = all(x._host is not None and (abs(x._host) in (0, 1) or not np.isfinite(x._host)) for x in numbers)
        is_narrow = wide != dtype and wide.kind == dtype.kind.replace("u", "i")
        return (wide, True) if is_narrow and not is_neutral else (dtype, is_weak)


class Merged:
    """The common form of `parts`. `traced` are the paths of leaves that are traced though all agree."""

    def __init__(self, path: Path, name: str, parts: Sequence[Part | None], traced: Callable[[Path], bool]) -> None:
        self._parts = [
            part if part is not None and part.value is not UNUSED else None for part in _with_own_matrices(parts)
        ]
        used = self._used = [part for part in self._parts if part is not None]
        self._slot: Slot | None = None
        self._children: dict[Any, Merged] | None = None
        is_agreed = all(_is_same(part.value, used[0].value) for part in used)
        if not used or (is_agreed and not traced(path) and not self._is_local()):
            return
        if all(part.is_numeric for part in used):
            self._slot = Slot(path, name, self._parts)
            self._slot.dtype()
        elif len({(type(part.value), part.children is None or tuple(part.children)) for part in used}) > 1:
            raise mismatch(name, [part.describe() for part in used])
        elif used[0].children is not None:
            self._children = {
                key: Merged((*path, key), f"{name}[{key!r}]", [_child(part, key) for part in self._parts], traced)
                for key in used[0].children
            }
        elif not is_agreed:
            is_shown = isinstance(used[0].value, str | Static)
            raise mismatch(name, [part.describe() for part in used] if is_shown else ["one object", "another"])

    def _is_local(self) -> bool:
        """A value that was there before the block is not, whatever it holds."""
        return all(part.is_local for part in self._used) and (
            len(self._used) == 1 or len({part.trace for part in self._used}) == 1
        )

    @property
    def constant(self) -> Any:
        """Its value, if it is the same on every way."""
        return self._used[0].value if self._used and self._slot is None and self._children is None else UNUSED

    def slots(self) -> Iterator[Slot]:
        if self._slot is not None:
            yield self._slot
        for child in (self._children or {}).values():
            yield from child.slots()

    def value(self, leaves: dict[Path, Any], was_there: Callable[[Any], bool]) -> Any:
        if self._slot is not None:
            return leaves[self._slot.path]
        if self._children is None:
            return self.constant
        children = {key: child.value(leaves, was_there) for key, child in self._children.items()}
        new = _with_children(self._used[0].value, children, any(x is None for x in leaves.values()))
        if type(new) is Unsure:
            return new.value if new.is_bound is True else new
        if not isinstance(new, tuple) and (originals := [x.value for x in self._used if was_there(x.value)]):
            (_keep_apart if type(new) is ArrayList else _keep_unchanged)([new, *originals])
        return new


def _has_changed(container: Any, old: dict[Any, Any]) -> bool:
    if pytrees.registration_of(type(container)):
        return pytrees.changed_children(container, old) is not None
    now = _children(container) or {}
    return now.keys() != old.keys() or not all(map(operator.is_, now.values(), old.values()))


def _keep_unchanged(containers: list[Any]) -> None:
    """The first is a copy, where Python may have had one of the others."""
    before, where = [_children(each) or {} for each in containers], user_line()

    def require_unchanged() -> None:
        for container, old in zip(containers, before):
            if _has_changed(container, old):
                message = f"traced values choose here which {type(container).__name__} a name has, and one is changed"
                raise AliasError(message, "Make a new one, and do not change it.", where)

    attempt().final_checks.append(require_unchanged)


def _keep_apart(lists: list[ArrayList]) -> None:
    """As `_keep_unchanged`, but the copy may change if the others are never used again."""
    new, *others = lists
    new._origins = origins = tuple(dict.fromkeys(x for other in others for x in (other, *other._origins)))
    contents, uses, where = new._contents, [x._uses for x in origins], user_line()
    before, current = [x._contents for x in origins], attempt()

    def require_apart() -> None:
        are_idle = all(x._uses == count and x._made_in == id(current) for x, count in zip(origins, uses))
        are_same = all(x._contents is old for x, old in zip(origins, before))
        if not are_idle and not (are_same and new._contents is contents):
            message = "traced values choose here which ArrayList a name has, and one is changed"
            raise AliasError(message, "Give the name a .copy() of it beforehand.", where)

    current.final_checks.append(require_apart)


def merged(
    path: Path,
    name: str,
    parts: Sequence[Part | None],
    is_unsure: bool,
    traced: Callable[[Path], bool],
    may_be_none: Callable[[], bool] = bool,
) -> Merged:
    """For a whole place. `is_unsure` tells whether each read of it is checked."""
    values = [part.value for part in parts if part is not None]
    try:
        if spoiled := [value for value in values if type(value) is Spoiled]:
            raise spoiled[0].error
        has_none = any(x is None for x in values) and any(x is not None for x in values)
        has_gap = any(x is MISSING for x in values) and any(x is not MISSING for x in values)
        if is_unsure and (has_gap or any(type(x) is Unsure for x in values) or (has_none and may_be_none())):
            found = Merged(path, name, [part and _as_unsure(part, name, values) for part in parts], traced)
            if any(not _is_immutable(part.children["value"]) for part in found._used):  # type: ignore[index]
                raise mismatch(name, [part.describe() for part in parts if part is not None])
            return found
        return Merged(path, name, parts, traced)
    except MismatchError as error:
        if not is_unsure:
            raise
        return Merged(path, name, [Part(Spoiled(error), None)], lambda _: False)


def _is_immutable(part: Part) -> bool:
    """What is inside an `Unsure` is not watched."""
    return part.children is None or (isinstance(part.value, tuple) and all(map(_is_immutable, part.children.values())))


def _as_unsure(part: Part, name: str, values: list[Any]) -> Part:
    if type(part.value) is Unsure:
        return part
    known = (x.otherwise for x in values if type(x) is Unsure)
    otherwise = _UNBOUND if any(x is MISSING for x in values) else next(known, _NONE)
    is_bound = part.value is not (None if otherwise == _NONE else MISSING)
    wrapped = Part(Unsure(UNUSED, is_bound, name, otherwise), part.trace)
    if is_bound and wrapped.children:
        wrapped.children["value"], wrapped.is_local = part, part.is_local
    return wrapped
