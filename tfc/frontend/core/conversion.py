"""Turning whatever users pass into arrays, and NumPy 2's promotion of their dtypes."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from tfc.frontend.core import dlpack, gpu_dlpack
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.dispatch import Operators, numpy_function
from tfc.frontend.core.journal import converted
from tfc.frontend.core.sizes import SizeCondition, SymbolicSize, as_size, largest_magnitude
from tfc.frontend.core.trace import Trace
from tfc.ir import ops
from tfc.ir.errors import DTypeError, Error, LimitError, RangeError, ShapeError
from tfc.ir.types import BOOL, DTYPE_NAMES, INT64, MAX_RANK
from tfc.runtime.device import find_device

ArrayLike: TypeAlias = Any
DTypeLike: TypeAlias = Any
# A Python number stays one until promotion has chosen its dtype.
Operand: TypeAlias = Array | int | float | complex

PYTHON_NUMBERS = (int, float, complex)
_WEAK_KINDS = {"b": BOOL, "i": int, "f": float, "c": complex}


def as_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        resolved = np.dtype(dtype).newbyteorder("=")
    except TypeError:
        resolved = None
    if resolved is None or resolved not in DTYPE_NAMES:
        raise DTypeError(f"tfc has no dtype {dtype}", f"The dtypes are {', '.join(map(str, DTYPE_NAMES))}.")
    return resolved


def _has_own_arithmetic(subclass: type) -> bool:
    return any(getattr(subclass, name) is not getattr(np.ndarray, name) for name in ("__mul__", "__array_ufunc__"))


def borrow(x: Any) -> np.ndarray:
    """Foreign data as a NumPy array of one of tfc's dtypes. It may share the memory of `x`."""
    if isinstance(x, np.ma.MaskedArray):
        raise DTypeError("tfc would ignore the mask of a masked array", "Pass x.filled(value).")
    if type(x) is not np.ndarray and isinstance(x, np.ndarray) and _has_own_arithmetic(type(x)):
        hint = "Pass np.asarray(x). For a matrix, write @ for its products."
        raise DTypeError(f"tfc would ignore what the operators of a {type(x).__name__} mean", hint)
    try:
        is_foreign = not isinstance(x, (np.ndarray, Array)) and hasattr(x, "__dlpack__")
        array = dlpack.imported(x) if is_foreign else np.asarray(x)
    except Error:
        raise
    except (BufferError, RuntimeError) as error:
        raise DTypeError(f"cannot read this {type(x).__name__}: {error}") from None
    except ValueError as error:
        raise ShapeError(f"cannot make an array of this {type(x).__name__}: {error}") from None
    if array.dtype.kind not in "biufc":
        if isinstance(x, int):
            raise RangeError(f"the Python integer {x} does not fit in 64 bits", "Pass it as a float.")
        if hasattr(x, "toarray"):
            raise DTypeError(f"a dense array is needed, not a {type(x).__name__}", "Use its .toarray(), or @.")
        raise DTypeError(f"tfc computes with numbers, and this {type(x).__name__} holds {array.dtype}")
    return array if array.dtype in DTYPE_NAMES else array.astype(as_dtype(array.dtype))


def _holds_arrays(x: Any, depth: int = 0) -> bool:
    if not isinstance(x, list | tuple):
        return isinstance(x, Operators)
    if depth == MAX_RANK:
        raise LimitError(f"a list nests more than {MAX_RANK} deep, and an array has at most as many axes")
    return any(_holds_arrays(item, depth + 1) for item in x)


def _stacked(items: Sequence[ArrayLike], dtype: DTypeLike = None) -> Array:
    parts = promote(*(as_array(x, dtype) for x in items))
    first = parts[0]._type
    same = (conform(x, first.shape, f"stack: the shapes of {first} and {x._type} differ") for x in parts)
    return bind(ops.concatenate, *(with_shape(x, (1, *first.shape)) for x in same), axis=0)


def as_operand(x: ArrayLike) -> Operand:
    if isinstance(x, Array):
        # NumPy may write to memory that it was lent, so what is computed from that must not keep it.
        return x if x._place is None or not x._place.memory.exports else Array(x._copy_of_data(), device=x._device)
    if type(x) in PYTHON_NUMBERS:
        return x
    if isinstance(x, SymbolicSize):
        return with_magnitude(
            weakened(bind(ops.size, value=x.expression), not x.is_numpy), largest_magnitude(x.expression)
        )
    if isinstance(x, SizeCondition):
        kind, *sides = x.relation
        return weakened(bind(getattr(ops, kind), *(as_array(as_size(side), INT64) for side in sides)))
    if _holds_arrays(x):
        return _stacked(x)
    # A copy, so that changing `x` later changes no result.
    if gpu := gpu_dlpack.gpu_of(x):
        return Array(gpu_dlpack.imported(x, gpu, copy=True), device=gpu)
    return Array(converted(x, np.array(borrow(x), order="C")))


def weakened(x: Array, is_weak: bool = True) -> Array:
    result = x._snapshot()
    result._is_weak = is_weak
    return result


def with_magnitude(x: Array, bound: int) -> Array:
    """`x` stands for a Python integer of at most this magnitude."""
    if type(x._trace) is Trace:
        x._trace.magnitudes[x._value] = bound
    return x


def as_array(x: ArrayLike, dtype: DTypeLike = None) -> Array:
    if dtype is not None and isinstance(x, list | tuple):
        # Without a detour through another dtype, which could round or wrap the numbers.
        if _holds_arrays(x):
            return _stacked(x, dtype)
        if borrow(x).dtype.kind != "c":
            return Array(_number_as(x, as_dtype(dtype)))
    operand = as_operand(x)
    if dtype is not None:
        return cast(operand, as_dtype(dtype))
    if isinstance(operand, Array):
        return weakened(operand, False) if operand._is_weak else operand
    return Array(converted(operand, borrow(operand)))


def placed(x: Array, device: Any) -> Array:
    """`x` on a device, if one is given. A traced array can be asked for the device that it reports."""
    is_there = device is None or (x._trace is not None and find_device(device) is x.device)
    return x if is_there else x.to_device(device)


def promotion_key(x: Operand) -> Any:
    """A dtype, or for a weak operand its Python type."""
    if isinstance(x, Array):
        return _WEAK_KINDS[x.dtype.kind] if x._is_weak else x._type.dtype
    return type(x)


def is_weak(x: Operand) -> bool:
    return isinstance(promotion_key(x), type)


@numpy_function
def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    """The dtype that NumPy 2 promotes these to."""
    is_dtype = lambda x: isinstance(x, np.dtype | type | str)  # noqa: E731
    keys = [as_dtype(x) if is_dtype(x) else promotion_key(as_operand(x)) for x in arrays_and_dtypes]
    return np.result_type(*(key() if isinstance(key, type) else key for key in keys))


def promote(*operands: ArrayLike) -> list[Array]:
    given = [as_operand(x) for x in operands]
    dtypes = {x.dtype if isinstance(x, Array) and not x._is_weak else None for x in given}
    if len(dtypes) == 1 and None not in dtypes:
        return given  # type: ignore[return-value]
    dtype = result_type(*given)
    return [cast(x, dtype) for x in given]


@cache
def _loop_dtypes(
    ufunc: np.ufunc, keys: tuple[Any, ...], kinds: tuple[type, ...], result: str | None
) -> tuple[np.dtype, ...] | None:
    if set(kinds) == {type} and result is None:
        keys = tuple(map(np.dtype, keys))
    try:
        signature: Any = (None,) * ufunc.nin + (result,) * ufunc.nout
        dtypes = ufunc.resolve_dtypes((*keys, *[None] * ufunc.nout), signature=signature)[: ufunc.nin]
    except TypeError:
        return None
    return dtypes if all(dtype in DTYPE_NAMES for dtype in dtypes) else None


def cast_for(ufunc: np.ufunc, operands: Sequence[Operand], result: np.dtype | None = None) -> list[Array]:
    """The operands in the dtypes that NumPy's own loop takes, or its loop that gives `result`."""
    keys = tuple(map(promotion_key, operands))
    # np.dtype("f8") == float, so the cache needs to be told which keys are weak.
    dtypes = _loop_dtypes(ufunc, keys, tuple(map(type, keys)), None if result is None else result.name)
    if dtypes is None:
        found = " and ".join(key.__name__ if isinstance(key, type) else str(key) for key in keys)
        wanted = "" if result is None else f" with dtype={result}"
        raise DTypeError(f"{ufunc.__name__} does not take {found}{wanted}", "Convert the operand with .astype().")
    return list(map(cast, operands, dtypes))


def cast(x: Operand, dtype: np.dtype) -> Array:
    if not isinstance(x, Array):
        return Array(converted(x, np.array(x) if type(x) is float and dtype == np.float64 else _number_as(x, dtype)))
    if x._is_weak:
        x = weakened(x, False)
        if x.dtype.kind in "if" and x.dtype != dtype and dtype.kind in "iu":
            _check_fits(x, dtype)
    if x._type.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind != "c":
        if dtype.kind == "b":
            return x != 0
        raise DTypeError(f"a cast of {x._type} to {dtype} would drop the imaginary part", "Take x.real first.")
    return bind(ops.convert, x, dtype=dtype)


def _number_as(number: Any, dtype: np.dtype) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            return np.array(number, dtype)
    except (OverflowError, ValueError):
        raise RangeError(
            f"the Python value {reprlib.repr(number)} does not fit in {dtype}", "Use a wider dtype."
        ) from None
    except TypeError:
        raise DTypeError(f"a cast of {reprlib.repr(number)} to {dtype} would drop the imaginary part") from None


def _check_fits(x: Array, dtype: np.dtype) -> None:
    limits = np.iinfo(dtype)
    if x.dtype.kind == "f":
        fits = (x - float(limits.min) > -1) & (x < float(limits.max) + 1)
    else:
        fits = (x >= int(limits.min)) & (x <= min(int(limits.max), np.iinfo(INT64).max))
    check(
        fits,
        RangeError,
        f"a Python {'float' if x.dtype.kind == 'f' else 'integer'} does not fit in {dtype}",
        "Use a wider dtype.",
    )


def check(condition: Array, error: type[Error], message: str, hint: str = "", shown: Sequence[Array] = ()) -> None:
    """Raise `error` unless the scalar `condition` is true: now, or from compiled code. `shown` fill `{0}`, `{1}`."""
    bind_many(ops.check, [condition, *shown], {"error": error.__name__, "message": message, "hint": hint})
