"""The functions that give views. Each runs as any other does, and the ops that it applied become the view's steps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from tfc.frontend.core.array import Array, on_host
from tfc.frontend.core.bind import Note, noted_ops
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import as_operand
from tfc.frontend.core.journal import current_journal
from tfc.frontend.core.nodes import is_recording
from tfc.frontend.core.sizes import SymbolicSize
from tfc.frontend.core.trace import Trace, current_scope
from tfc.frontend.functions.manipulation import ravel, reshape
from tfc.frontend.indexing.keys import At
from tfc.frontend.mutation import layouts
from tfc.frontend.mutation.aliases import Link
from tfc.frontend.mutation.flags import Flags
from tfc.frontend.mutation.layouts import UNKNOWN
from tfc.frontend.mutation.memory import Place, place_of
from tfc.frontend.mutation.results import as_new, each_array
from tfc.frontend.mutation.steps import VIEW_OPS, Indexing, Step
from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.errors import AliasError, ArgumentError, ReadOnlyError, UnsupportedError

_BOUNDS = frozenset({int, NoneType})
_RESHAPED = Link(
    "this changes an array, and only NumPy's layout would tell whether a reshape shares its memory",
    "Write x.copy().reshape(...) for a copy, or x = x.copy() first for a view.",
)


class ViewRule(NamedTuple):
    """How NumPy's function gives its views."""

    is_read_only: bool = False
    # It has strides of its own, where tfc goes through a reshape.
    never_copies: bool = False
    # It copies whatever has gaps, though strides could describe the result.
    must_be_dense: bool = False
    # A result without axes is a scalar.
    gives_scalars: bool = False
    # Where there is nothing to do, it gives the array itself.
    may_give_same: bool = False


_PLAIN = (
    *("transpose", "matrix_transpose", "swapaxes", "moveaxis", "rollaxis", "expand_dims", "squeeze", "reshape"),
    *("flipud", "fliplr", "rot90", "split", "array_split", "hsplit", "vsplit", "dsplit", "trim_zeros"),
)
_READ_ONLY = ViewRule(is_read_only=True, never_copies=True)
_EINSUM = ViewRule(never_copies=True, gives_scalars=True)
VIEW_RULES = {
    **dict.fromkeys(_PLAIN, ViewRule()),
    **dict.fromkeys(("flip", "unstack"), ViewRule(gives_scalars=True)),
    **dict.fromkeys(("diagonal", "broadcast_to", "sliding_window_view"), _READ_ONLY),
    **dict.fromkeys(
        ("real", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays"), ViewRule(may_give_same=True)
    ),
    "ravel": ViewRule(must_be_dense=True),
}
MAY_GIVE_VIEWS = frozenset({*VIEW_RULES, "diag", "imag", "einsum", "meshgrid"})


def view_rule_of(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> ViewRule | None:
    """Some functions give a view for some arguments only."""
    first = args[0] if args else next(iter(kwargs.values()), None)
    match name:
        case "diag":
            return _READ_ONLY if getattr(first, "ndim", 0) == 2 else None
        case "imag":
            return _READ_ONLY if getattr(first, "dtype", np.dtype(complex)).kind != "c" else ViewRule()
        case "einsum":
            return _EINSUM if len(args) in ((2,) if isinstance(first, str) else (2, 3)) else None
        case "meshgrid":
            return None if kwargs.get("copy", True) else ViewRule()
    return VIEW_RULES[name]


def take_views(function: Callable[..., Any], rule: ViewRule, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if noted_ops.get() is not None:  # It is a step on the way to another view.
        return function(*args, **kwargs)
    sources: dict[int, Array] = {}

    def stand_in(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            x = as_new(as_operand(x), layouts.normalized(layouts.like([x], x.shape), x.shape))
        if not isinstance(x, Array):
            return x
        x._check_alive()
        sources[id(value := x._snapshot())] = x
        return value

    given, named, notes = list(map(stand_in, args)), {k: stand_in(v) for k, v in kwargs.items()}, dict[int, Note]()
    token = noted_ops.set(notes)
    try:
        results = function(*given, **named)
    finally:
        noted_ops.reset(token)

    def linked(result: Array) -> Array:
        path, x = list[Note](), result
        while id(x) not in sources and (note := notes.get(id(x))) and note.op in VIEW_OPS:
            path.append(note)
            x = note.operands[0]
        source = sources.get(id(x))
        if source is not None and not source._is_scalar and (result.ndim or not rule.gives_scalars):
            return _along(source, path[::-1], result, rule) if path or not rule.may_give_same else source
        x = as_new(result)
        if not x.ndim and x._trace is None:  # One element would keep all its memory alive, and change with an export.
            x._host = np.array(x._data)
        x._strides = UNKNOWN if source is None and rule is _EINSUM and x.ndim > 1 else None
        if rule.is_read_only and not x._is_scalar:
            Flags(x).writeable = False
        return x

    return each_array(linked, results)


def _along(source: Array, path: list[Note], result: Array, rule: ViewRule) -> Array:
    place, strides, copy = place_of(source), source._strides, None
    memory, steps, is_read_only = place.memory, place.steps, place.is_read_only
    if rule.must_be_dense and not path:  # A vector is its own ravel, unless it has gaps.
        path = [Note(ops.reshape, [result], {"shape": result._type.shape}, result)]
    for op, operands, attributes, value in path:
        step = Step(op, attributes, tuple(x._snapshot() for x in operands[1:]))
        old, new, is_view = operands[0]._type.shape, value._type.shape, True
        if op is ops.reshape:
            strides, is_view, doubt = layouts.reshaped(strides or None, old, new, rule.must_be_dense)
            memory.is_reshaped |= rule.must_be_dense or _merges_axes(old, new)
        else:
            strides = step.strides_after(strides, old)
        strides = layouts.normalized(UNKNOWN if rule.never_copies and not is_view else strides, new)
        if is_view or rule.never_copies:
            steps, is_read_only = (*steps, step), is_read_only or op is ops.broadcast
            continue
        copy = as_new(value, strides)
        if memory.exports:
            copy._host = copy._host.copy()
        original, memory, steps, is_read_only = memory, place_of(copy).memory, (), False
        memory.is_reshaped = True
        if doubt is None or not all(relation.decide() for relation in doubt):
            original.doubt(memory, _RESHAPED._replace(doubt=doubt))
    if copy is not None:
        result = functools.reduce(lambda whole, step: step.read(whole), steps, memory.contents)
    x = as_new(result, layouts.normalized(strides, result._type.shape))
    trace, is_recorded = x._trace if type(x._trace) is Trace else None, place.is_recording and is_recording.get()
    return memory.add(x, Place(memory, steps, is_read_only or rule.is_read_only, trace, is_recorded))


def _merges_axes(old: Any, new: Any) -> bool:
    return [size for size in old if size != 1] != [size for size in new if size != 1]


def _is_position(item: Any) -> bool:
    if isinstance(item, Array):
        return item._is_scalar and item.dtype.kind in "iu"
    return isinstance(item, int | np.integer | SymbolicSize) and not isinstance(item, bool)


def getitem(x: Array, key: Any) -> Array:
    """`x[key]`: a view, unless the key holds an array or selects one element."""
    items = key if type(key) is tuple else (key,)
    is_eager = x._trace is None and x._host is not None and noted_ops.get() is None and current_journal() is None
    if is_eager and (result := _taken_by_numpy(x, items, key)) is not None:
        return result
    arrays = [i for i, item in enumerate(items) if not (_is_basic(item) or _is_position(item))]
    if arrays or (x._place is not None and x._place.is_flat):
        result = At(as_operand(x), key).get()  # type: ignore[arg-type]
        # NumPy puts the axes of the arrays first in memory.
        is_plain = all(map(layouts.is_in_order, (x, *items))) and not any(map(_is_basic, items[: max(arrays or [0])]))
        return as_new(result, None if is_plain or result.ndim < 2 else UNKNOWN)
    plain = tuple(int(item) if isinstance(item, Array) and item._host is not None else item for item in items)
    rule = ViewRule(gives_scalars=not any(item is ... for item in items))
    view = take_views(lambda value: At(value, plain).get(), rule, [x], {})
    if view._place is not None:
        view._place = view._place._replace(origin=(x._place, key))
    return view


def _taken_by_numpy(x: Array, items: tuple[Any, ...], key: Any) -> Array | None:
    """If its data lies as NumPy's would, NumPy's own view tells the strides. None leaves errors to tfc."""
    for item in items:
        if (kind := type(item)) is slice:
            if not (type(item.start) in _BOUNDS and type(item.stop) in _BOUNDS and type(item.step) in _BOUNDS):
                return None
        elif kind is not int and item is not None and item is not ...:
            return None
    host = x._host
    try:
        data = host[items]
    except (IndexError, ValueError):
        return None
    if type(data) is not ndarray:
        return on_host(np.array(data), x._device)
    is_dense_row = type(key) is int and x._strides is None and host.flags.c_contiguous
    if (not is_dense_row and x._strides != layouts.strides_of_data(host)) or (place := x._place or place_of(x)).is_flat:
        return None
    view = on_host(data, x._device)
    view._strides = None if is_dense_row else layouts.strides_of_data(data)
    steps = (*place.steps, tuple.__new__(Indexing, (items,)))
    is_recorded = place.is_recording and is_recording.get()
    fields = place.memory, steps, place.is_read_only, None, is_recorded, (place, key), False, False
    return place.memory.add(view, tuple.__new__(Place, fields))


def _is_basic(item: Any) -> bool:
    return item is None or item is ... or type(item) is slice


def is_same_view(value: Any, x: Array, key: Any) -> bool:
    """Python ends `x[key] += v` by assigning the view, which has been changed already, to itself."""
    origin = isinstance(value, Array) and value._place is not None and value._place.origin
    return bool(origin) and origin[0] is x._place and origin[1] is key  # type: ignore[index]


def flat(x: Array) -> Array:
    """The elements in row-major order, as a view whatever the layout. Indexing it gives copies."""
    view = take_views(ravel, ViewRule(never_copies=True), [x], {})
    if view._place is not None:
        view._place = view._place._replace(is_flat=True)
    return view


def view(x: Array, dtype: Any = None) -> Array:
    """Another array of the same memory."""
    if dtype is not None and dtype != x.dtype:
        raise UnsupportedError(f"tfc cannot view the bytes of {x._type} as {dtype}", "Use .astype(), .real or .imag.")
    return take_views(lambda value: value, ViewRule(), [x], {})


def resized(x: Array, shape: Shape) -> Array:
    """`x`, with sizes that are known to equal its own."""
    is_same = x._type.shape == shape
    return x if is_same else take_views(lambda value: with_shape(value, shape), ViewRule(never_copies=True), [x], {})


def reshaped_view(x: Array, shape: Any) -> Array:
    """A reshape that must not copy."""
    result = take_views(reshape, ViewRule(), [x, shape], {})
    current_scope().uses_layouts = True
    if not x._is_scalar and result._place.memory is not x._place.memory:
        error = AliasError if x._strides is UNKNOWN else ArgumentError
        raise error(
            f"{x._type} is not contiguous, so it cannot take the shape {shape} without a copy", "Use .reshape()."
        )
    return result


def set_shape(x: Array, shape: Any) -> None:
    if x._is_scalar:
        raise ReadOnlyError(f"the scalar {x._type} cannot take another shape", "Use .reshape().")
    result = reshaped_view(x, shape)
    # Its value must outlast the trace that is under way, if `x` does.
    trace, is_root = (x if result._type.is_static else result)._place.trace, x._place.is_root or not x._place.steps
    x._place = result._place._replace(trace=trace, is_root=is_root)
    x._type, x._strides = result._type, result._strides
    x._place.memory.refresh(x)
