"""NumPy's ways to change an array in place: assignment, `+=`, `out=`, and the functions and methods that write."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.bytecode import is_in_a_call
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, as_operand, cast, is_weak, result_type
from tfc.frontend.core.dispatch import is_array_like, numpy_function
from tfc.frontend.core.nodes import is_recording, recording
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import Trace, guard
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import maximum, stop_gradient_of, where
from tfc.frontend.functions.manipulation import along_one_axis, expand_dims
from tfc.frontend.indexing.bounds import as_indices, check_mode
from tfc.frontend.indexing.keys import At
from tfc.frontend.mutation.memory import is_concrete, refuse_traced_write
from tfc.frontend.mutation.views import is_same_view
from tfc.frontend.mutation.write_back import change_data, detached_data, present, require_writable, write
from tfc.ir import dims
from tfc.ir.errors import (
    ArgumentError,
    DTypeError,
    Error,
    IndexingError,
    ReadOnlyError,
    ShapeError,
    UnsupportedError,
)
from tfc.ir.relations import at_most, equal
from tfc.ir.source import is_user_file, user_line
from tfc.ir.types import BOOL, other_axes

Target = Array | np.ndarray


def update(target: Target, compute: Callable[..., Array], *operands: Array) -> None:
    """Give `target` the value `compute(target, *operands)`."""
    if isinstance(target, np.ndarray):
        _write_to_numpy(target, compute(as_array(target), *operands))
        return
    if not isinstance(target, Array):
        raise DTypeError(f"a {type(target).__name__} cannot be changed in place", "Pass an array.")
    require_writable(target)
    if not is_recording.get():
        operands = tuple(map(stop_gradient_of, operands))
    with recording(True):
        value = compute(
            as_operand(target) if target._place and target._place.memory.exports else present(target), *operands
        )
    write(target, value)


def _write_to_numpy(target: np.ndarray, value: Array) -> None:
    if not target.flags.writeable:
        raise ReadOnlyError("assignment destination is read-only", "Change a copy of it.")
    if value._trace is not None:
        refuse_traced_write(target)
    target[...] = value._data


def _fitted(values: Array, x: Array) -> Array:
    """As in an assignment, values may have extra leading axes of size 1."""
    return At(x, ...).set(values)


def _numpy_key(key: Any) -> Any:
    """The key for NumPy, or NotImplemented if a part of it has no value."""
    if type(key) in (tuple, list, slice):
        parts = list(map(_numpy_key, (key.start, key.stop, key.step) if type(key) is slice else key))
        if any(part is NotImplemented for part in parts):
            return NotImplemented
        return slice(*parts) if type(key) is slice else type(key)(parts)
    if isinstance(key, Array):
        return NotImplemented if key._data is None else np.array(key._data)
    return (
        key if key is None or key is ... or isinstance(key, int | np.generic | np.ndarray | range) else NotImplemented
    )


def _by_numpy(x: Target, key: Any, values: Array, change: Callable[[np.ndarray, Any, np.ndarray], object]) -> bool:
    """Whether all was concrete, so that NumPy could do it. If NumPy refuses, tfc's own error follows."""
    if not isinstance(x, Array) or values._trace is not None or not is_concrete(x):
        return False
    if (plain := _numpy_key(key)) is NotImplemented:
        return False
    data = detached_data(values, x)
    try:
        change_data(x, lambda target: change(target, plain, data))
    except Error:
        raise
    except (IndexError, ValueError, TypeError):
        return False
    return True


def _is_shuffled_by_numpy() -> bool:
    """It swaps the items of any array but its own as those of a list, which goes wrong for views. It has no frame."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if is_user_file(frame.f_code.co_filename))
    frame = next(frames, None)
    return frame is not None and "shuffle" in frame.f_code.co_names and is_in_a_call(frame)


def setitem(x: Array, key: Any, values: ArrayLike) -> None:
    if is_same_view(values, x, key):
        return
    if type(key) is int and x.ndim > 1 and _is_shuffled_by_numpy():
        raise UnsupportedError(
            "NumPy's shuffle would lose rows of a tfc.Array", "Write x[:] = x[rng.permutation(len(x))]."
        )
    values = as_array(values, x.dtype)
    if _by_numpy(x, key, values, np.ndarray.__setitem__):
        return
    if isinstance(key, Array) and key.dtype == BOOL and key._data is None and not values.ndim:
        # A choice needs no size that depends on data.
        for axis, (found, size) in enumerate(zip(key._type.shape, x._type.shape)):
            message = f"a mask of {key._type} does not match axis {axis}, of size {size}"
            guard(equal(found, size), message, error=IndexingError)
        if key.ndim <= x.ndim:
            mask = stretch(conform(key, x._type.shape[: key.ndim], ""), x._type.shape, axes=tuple(range(key.ndim)))
            update(x, lambda old, new: where(mask, new, old), values)
            return
    update(x, lambda old, new: At(old, key).set(new), values)


def cast_to(name: str, values: ArrayLike, dtype: np.dtype, casting: Any) -> Array:
    operand = as_operand(values)
    found = result_type(operand, dtype) if is_weak(operand) else result_type(operand)
    if not np.can_cast(found, dtype, casting):
        hint = "Write x = x + y for a result of the wider dtype, or convert with .astype()."
        raise DTypeError(f"{name} cannot cast {found} to {dtype} by the rule {casting!r}", hint)
    return cast(operand, dtype)


def store(name: str, out: Target, values: ArrayLike, casting: Any = "same_kind", mask: ArrayLike = True) -> None:
    """Broadcast `values` into `out`, where `mask` holds."""
    if not isinstance(out, Array | np.ndarray):
        raise DTypeError(f"{name} cannot write to a {type(out).__name__}", "Pass an array.")
    values = cast_to(name, values, out.dtype.newbyteorder("="), casting)

    def merged(old: Array, new: Array) -> Array:
        shape = old._type.shape
        new = stretch(new, shape, f"{name} gives {new._type}, which does not fit its output {old._type}")
        return new if mask is True else where(stretch(cast_to("where", mask, BOOL, "safe"), shape), new, old)

    update(out, merged, values)


def operate(name: str, x: Array, other: Any) -> Any:
    """`x += other`. Python gives a scalar's name a new value."""
    if x._is_scalar and type(x._trace) is Trace and x._value.producer is None:
        x._trace.augmented.setdefault(x._value, user_line())
    if x._is_scalar or not is_array_like(other):
        return NotImplemented
    require_writable(x)
    result = x._operate(name, (x, other))
    store(
        name,
        x,
        conform(result, x._type.shape, f"@= gives {result._type} for {x._type}") if name == "matmul" else result,
    )
    return x


@numpy_function
def copyto(dst: Target, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True) -> None:
    """Broadcast `src` into `dst`, where `where` holds."""
    values = as_operand(src)
    if isinstance(values, Array) and values.ndim > np.ndim(dst):
        values = _fitted(cast_to("copyto", values, dst.dtype, casting), as_array(dst))
    store("copyto", dst, values, casting, where)


def _cycled(name: str, values: Array, positions: Array) -> Array:
    """`values`, repeated without end, at these positions."""
    flat = values.ravel()
    if flat._type.size == 1:
        return flat[0]
    guard(at_most(dims.minimum(positions._type.size, 1), flat._type.size), f"{name} has no values", error=ArgumentError)
    return At(flat, positions % maximum(flat.size, 1)).get(mode="clip")


def _flat_update(a: Target, compute: Callable[..., Array], values: ArrayLike) -> None:
    update(a, lambda old, new: compute(old.ravel(), new).reshape(old.shape), as_array(values, np.result_type(a)))


@numpy_function
def put(a: Target, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Set the elements at flat positions. `v` is repeated as needed."""
    check_mode(mode, "raise", "wrap", "clip")
    places = as_indices(ind).ravel()
    if mode != "raise":
        places = places % maximum(a.size, 1) if mode == "wrap" else places.clip(0, maximum(a.size - 1, 0))
    _flat_update(a, lambda flat, new: At(flat, places).set(_cycled("put", new, iota(places.size))), v)


def _flat_mask(name: str, mask: ArrayLike, a: Target) -> Array:
    return conform(
        as_array(mask, BOOL).ravel(), (as_array(a)._type.size,), f"{name}: the mask and the array differ in size"
    )


@numpy_function
def putmask(a: Target, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where `mask` holds, set flat position `n` to `values[n]`, which is repeated as needed."""
    chosen = _flat_mask("putmask", mask, a)
    _flat_update(a, lambda flat, new: where(chosen, _cycled("putmask", new, iota(flat.size)), flat), values)


@numpy_function
def place(arr: Target, mask: ArrayLike, vals: ArrayLike) -> None:
    """Set the elements where `mask` holds to `vals` in turn, which is repeated as needed."""
    chosen = _flat_mask("place", mask, arr)
    _flat_update(arr, lambda flat, new: where(chosen, _cycled("place", new, chosen.cumsum() - 1), flat), vals)


@numpy_function
def put_along_axis(arr: Target, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Set the elements that `take_along_axis` would read."""

    def changed(old: Array, new: Array) -> Array:
        (x, along), places = along_one_axis(old, axis), as_indices(indices)
        if places.ndim != x.ndim:
            raise ShapeError(f"put_along_axis: {x._type} and the indices {places._type} must have equally many axes")
        grid = (expand_dims(iota(size), other_axes(x.ndim, [i])) for i, size in enumerate(x.shape))
        return At(x, tuple(places if i == along else each for i, each in enumerate(grid))).set(new).reshape(old.shape)

    update(arr, changed, as_array(values, np.result_type(arr)))


@numpy_function
def fill_diagonal(a: Target, val: ArrayLike, wrap: bool = False) -> None:
    """Set the main diagonal. `val` is repeated as needed."""
    type = as_array(a)._type
    if type.rank < 2:
        raise ShapeError(f"{type} has no diagonal", "It needs at least two axes.")
    for size in type.shape[1:] if type.rank > 2 else ():
        guard(equal(size, type.shape[0]), f"the axes of {type} must be equally long")
    step = sum(dims.product(type.shape[axis + 1 :]) for axis in range(type.rank))
    end = None if wrap or type.rank > 2 else as_size(type.shape[1] * type.shape[1])
    diagonal = slice(None, end, as_size(step))

    def filled(flat: Array, new: Array) -> Array:
        return At(flat, diagonal).set(_cycled("fill_diagonal", new, iota(flat[diagonal].size)))

    _flat_update(a, filled, val)


def _at(ufunc: np.ufunc, combine: Callable[[At, Array], Array], a: Target, indices: Any, b: ArrayLike) -> None:
    """Unlike `a[indices] += b`, it applies every update of an element that is named several times."""
    values = as_array(b)
    if _by_numpy(a, indices, values, ufunc.at):
        return
    if ufunc in (np.logical_and, np.logical_or) and a.dtype != BOOL:
        raise DTypeError(f"{ufunc.__name__}.at changes only booleans, not {a.dtype}")
    values = cast_to(f"{ufunc.__name__}.at", b, a.dtype, "unsafe" if "logical" in ufunc.__name__ else "same_kind")
    update(a, lambda old, new: combine(At(old, indices), new), values)


_AT: dict[np.ufunc, Callable[[At, Array], Array]] = {
    np.add: At.add,
    np.subtract: lambda at, values: at.add(-values),
    np.multiply: At.multiply,
    np.maximum: At.max,
    np.minimum: At.min,
    np.logical_or: At.max,
    np.logical_and: At.min,
}


def fill(x: Array, value: ArrayLike) -> None:
    setitem(x, ..., conform(as_array(value, x.dtype), (), "fill takes one number"))


for _ufunc, _combine in _AT.items():
    numpy_function(partial(_at, _ufunc, _combine), f"{_ufunc.__name__}.at")
