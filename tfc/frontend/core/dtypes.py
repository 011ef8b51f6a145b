"""Questions about dtypes. Each takes an array in place of its dtype."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, as_dtype, result_type
from tfc.frontend.core.dispatch import numpy_function
from tfc.ir.errors import ArgumentError, DTypeError

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    """Python's numbers, which promote no array."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    dtype: np.dtype


def _dtype_of(name: str, x: Any, kinds: str) -> np.dtype:
    if (dtype := result_type(x)).kind not in kinds:
        raise DTypeError(f"{name} does not describe {dtype}", "finfo is for floats, and iinfo for integers.")
    return dtype


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating dtype, or of the parts of a complex one."""
    info = np.finfo(_dtype_of("finfo", type, "fc"))
    limits = (float(getattr(info, name)) for name in FloatInfo._fields[1:-1])
    return FloatInfo._make([info.bits, *limits, info.dtype])


def iinfo(type: Any, /) -> np.iinfo:
    """The limits of an integer dtype."""
    return np.iinfo(_dtype_of("iinfo", type, "iu"))


@numpy_function
def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> bool:
    """Whether NumPy's rule `casting` allows the cast."""
    return np.can_cast(result_type(from_), as_dtype(to), casting)


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether `dtype` is of a kind, such as "real floating". A kind may also be a dtype, or a tuple of kinds."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        raise ArgumentError(f"there is no kind of dtype {kind!r}", f"The kinds are {', '.join(_KINDS)}.")
    return as_dtype(dtype).kind in _KINDS[kind]


@numpy_function
def iscomplexobj(x: ArrayLike) -> bool:
    """Whether the dtype is complex."""
    return as_array(x).dtype.kind == "c"


@numpy_function
def isrealobj(x: ArrayLike) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)
