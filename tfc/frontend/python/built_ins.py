"""Python's built-in functions, for traced values. Each leaves any other argument to the real one."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, check, weakened, with_magnitude
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.sizes import SizeCondition, SymbolicSize, as_size, is_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.numpy.python_numbers import magnitude_of
from tfc.frontend.python.blocks import promoted
from tfc.frontend.python.branches import choose, truth
from tfc.frontend.python.merging import Part, Slot
from tfc.frontend.python.notes import is_staging
from tfc.frontend.python.tracedness import holds_traced, lacks_value
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, DTypeError, RangeError, TracerError
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, INT64

_FEW_ROWS = 32


def is_traced_number(x: Any) -> bool:
    return issubclass(type(x), Operators) and holds_traced(x, sizes=True)


def as_number(x: Any, kinds: str, name: str) -> Array:
    """The scalar that Python's function of that name would take."""
    array = as_array(x)
    if array.ndim or array.dtype.kind not in kinds:
        raise DTypeError(f"{name} takes one {'number' if 'c' in kinds else 'real number'}, not {array._type}")
    return array


def _float(*args: Any) -> Any:
    if len(args) != 1 or not is_traced_number(args[0]):
        return float(*args)
    return weakened(cast(as_number(args[0], "biuf", "float"), np.dtype(float)))


def _complex(*args: Any, **kwargs: Any) -> Any:
    if not holds_traced((*args, *kwargs.values())):
        return complex(*args, **kwargs)
    return _from_parts(*args, **kwargs)


def _from_parts(real: Any = 0, imag: Any = 0) -> Array:
    first, second = (cast(as_number(x, "biufc", "complex"), np.dtype(complex)) for x in (real, imag))
    parts = (
        (first.real - second.imag, first.imag + second.real)
        if _holds_complex(real, imag)
        else (first.real, second.real)
    )
    return weakened(bind(ops.complex, *parts))


def _holds_complex(*values: Any) -> bool:
    return any(as_array(x).dtype.kind == "c" for x in values)


def to_integer(x: Any, name: str) -> Any:
    """As `int`, which cuts a fraction off."""
    if type(x) is SymbolicSize:
        return as_size(x.expression)
    array = stop_gradient_of(as_number(x, "biuf", name))
    if array._data is not None:
        return int(array)
    if array.dtype.kind == "f":
        check(array == array, ArgumentError, "NaN cannot be made an integer")
    if array.dtype.kind == "f" or array.dtype == np.uint64:
        fits = abs(cast(array, np.dtype(float))) < 2.0**63
        check(fits, RangeError, f"{name} gives no integer that fits in 64 bits")
    bound = magnitude_of(x) if array.dtype == INT64 else 2 ** (8 * array.itemsize) if array.dtype.kind != "f" else 2**63
    return with_magnitude(weakened(cast(array, INT64)), min(bound, 2**63))


def _int(*args: Any, **kwargs: Any) -> Any:
    return to_integer(args[0], "int") if len(args) == 1 and is_traced_number(args[0]) else int(*args, **kwargs)


def _bool(*args: Any) -> Any:
    return truth(*args) if len(args) == 1 else bool(*args)


def _len(x: Any) -> Any:
    if isinstance(x, ArrayList):
        return as_size(x._length)
    if isinstance(x, Array) and x.ndim:
        return x.shape[0]
    if type(own := getattr(type(x), "__len__", None)) is FunctionType and (written := as_written(own)) is not own:
        # The built-in would turn a symbolic size into its value.
        length = written(x)
        return length if type(length) is SymbolicSize else operator.index(length)
    return len(x)


def _item(x: Array, *index: Any) -> Any:
    if x._trace is None or index or (x._data is not None and x.dtype.kind not in "fc"):
        return Array.item(x, *index)
    number = conform(x.ravel(), (1,), f"{x._type} is not one number")[0]
    if x.dtype.kind in "iu":
        return to_integer(number, "item")
    return weakened(cast(number, np.dtype(type(x.dtype.type(0).item()))))


def _pick(holds: Any, first: Any, second: Any) -> Any:
    """`first if holds else second`. Between scalars that needs no branch."""
    if type(holds) is bool or not all(_is_scalar(x) for x in (first, second)):
        return choose(holds, lambda: first, lambda: second)
    slot = Slot((), "the result", [Part(first, None), Part(second, None)])
    (dtype, is_weak), arrays = slot.dtype_of_either(), [part.array for part in slot.used]
    picked = weakened(where(holds, *(promoted(x, dtype) for x in arrays)), is_weak)
    return with_magnitude(picked, max(map(magnitude_of, arrays))) if is_weak and dtype == INT64 else picked


def _is_scalar(x: Any) -> bool:
    return (
        x._is_scalar if isinstance(x, Array) else isinstance(x, int | float | np.number | SymbolicSize | SizeCondition)
    )


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any], ufunc: np.ufunc) -> Callable[..., Any]:
    """Of equal items Python keeps the first, and so it does if either is NaN."""

    def of_sizes(a: Any, b: Any) -> Any:
        return ufunc(a, b) if SymbolicSize in (type(a), type(b)) else builtin(a, b)

    def find(*args: Any, key: Any = None, **options: Any) -> Any:
        key = key and as_written(key)
        if not is_staging() or not args or (args[1:] and options):
            return builtin(*args, key=key, **options)
        if (
            len(args) == 1
            and key is None
            and isinstance(x := args[0], Array)
            and x.ndim == 1
            and x._data is None
            and not options
        ):
            guard(at_most(1, x._type.shape[0]), f"{builtin.__name__} is given no item", error=ArgumentError)
            known = where(x != x, x[0], x) if x.dtype.kind == "f" else x
            return x[known.argmax() if builtin is max else known.argmin()]
        items = list(args if args[1:] else args[0])
        scores = items if key is None else list(map(key, items))
        if not holds_traced(scores, sizes=True):
            return items[builtin(range(len(items)), key=scores.__getitem__)] if items else builtin(items, **options)
        if key is None and all(map(is_size, items)):
            return functools.reduce(of_sizes, items)
        best, record = items[0], scores[0]
        for item, score in zip(items[1:], scores[1:]):
            holds = truth(beats(score, record))
            best = _pick(holds, item, best)
            record = best if key is None else _pick(holds, score, record)
        return best

    return find


def _sum(items: Any, /, start: Any = 0) -> Any:
    """Of many rows, or of a symbolic number of them, in one op. Like Python's, it keeps a small dtype."""
    length = items._type.shape[0] if isinstance(items, Array) and items.ndim and items._data is None else 0
    if isinstance(length, int) and length <= _FEW_ROWS:
        return sum(items, start)
    return start + items.sum(0, dtype=None if items.dtype == BOOL else items.dtype)


def _logical(builtin: Callable[[Any], bool], decides: bool) -> Callable[[Any], Any]:
    def reduce(items: Any, /) -> Any:
        if not is_staging():
            return builtin(items)
        if isinstance(items, Array) and items.ndim == 1:
            return truth(items.any() if decides else items.all())
        found: Any = not decides
        for item in items:
            if type(holds := truth(item)) is not bool:
                if isinstance(items, Iterator):
                    message = f"traced values decide how far {builtin.__name__} advances this iterator"
                    raise TracerError(message, f"Write {builtin.__name__}(... for ...), or make a list first.")
                found = as_array(found) | holds if decides else as_array(found) & holds
            elif holds is decides:
                return decides
        return truth(found)

    return reduce


def _sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(items)
    if key is not None or len(items) > _FEW_ROWS or not lacks_value(items) or not all(map(_is_scalar, items)):
        return sorted(items, key=key and as_written(key), reverse=reverse)
    for end in range(len(items) - 1, 0, -1):  # Lists of traced numbers are short.
        for i in range(end):
            a, b = items[i : i + 2]
            swaps = truth(a < b if reverse else b < a)
            items[i : i + 2] = _pick(swaps, b, a), _pick(swaps, a, b)
    return items


def _tolist(x: Array) -> Any:
    if x._trace is None or (x._data is not None and x.dtype.kind not in "fc"):
        return Array.tolist(x)
    return [_tolist(row) for row in x] if x.ndim else _item(x)


def _map(function: Any, *items: Any, **options: Any) -> Any:
    return map(as_written(function), *items, **options)


def _reduce(function: Any, *args: Any, **options: Any) -> Any:
    return functools.reduce(as_written(function), *args, **options)


BUILT_INS: dict[Any, Callable[..., Any]] = {
    **{float: _float, complex: _complex, int: _int, bool: _bool, len: _len, sum: _sum, Array.item: _item},
    **{sorted: _sorted, Array.tolist: _tolist},
    **{max: _extreme(max, operator.gt, np.maximum), min: _extreme(min, operator.lt, np.minimum)},
    **{any: _logical(any, True), all: _logical(all, False), map: _map, functools.reduce: _reduce},
}
