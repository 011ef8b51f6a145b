"""Cache keys for static arguments: by type and bit pattern, so that 1, 1.0 and True, or 0.0 and -0.0, differ."""

from __future__ import annotations

import dataclasses
import enum
import functools
import pathlib
import struct
import sys
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar

import numpy as np

from tfc.frontend.core.array import Array
from tfc.ir.errors import DTypeError, LimitError

GENERATORS = (np.random.Generator, np.random.RandomState)
_BY_VALUE = (int, str, bytes, enum.Enum, np.dtype, pathlib.PurePath, types.NoneType, types.EllipsisType)
# Code is keyed by identity. What it reads from outside is watched, as for the jitted function itself.
_BY_IDENTITY = (type, types.FunctionType, types.ModuleType, np.ufunc, type(np.sum))


class KeyedByIdentity:
    """A base for tfc's own callables and sparse matrices."""

    # The attributes that hold users' functions or arrays.
    watched: tuple[str, ...] = ()

    def rules_in_use(self) -> Iterable[Any]:
        """Users' functions that a derivative of it may call, and that it does not hold."""
        return ()


class Registered:
    """What `pytrees` provides: for a registered container its static part and its children, or else None."""

    parts_of: ClassVar[Callable[[Any], tuple[Hashable, list[Any]] | None]]


class GivenGenerator(KeyedByIdentity):
    """One of NumPy's, as an argument of `jit`. A trace that draws serves one call, so any of its type has its key."""

    watched = ("generator",)

    def __init__(self, generator: Any) -> None:
        self.generator = generator


def importable_name(wrapper: Any) -> str | None:
    """As a decorator, a wrapper has taken the name by which pickle would look for the function inside it."""
    name, module = getattr(wrapper, "__qualname__", ""), sys.modules.get(wrapper.__module__)
    home = functools.reduce(lambda scope, part: getattr(scope, part, None), name.split("."), module)
    return name if home is wrapper else None


def static_key(value: Any) -> Hashable:
    try:
        return _key(value)
    except RecursionError:
        raise LimitError("a static argument holds itself, or is nested too deeply") from None


def _key(value: Any) -> Any:
    return type(value), _contents(value)


def _data_of(value: Any) -> np.ndarray:
    return value._concrete("a static argument") if isinstance(value, Array) else np.asarray(value)


def _contents(value: Any) -> Hashable:
    if isinstance(value, np.ndarray | np.generic | Array) and (array := _data_of(value)).dtype != object:
        return array.dtype, array.shape, array.tobytes()
    if type(value) is GivenGenerator:
        return value.generator.__class__
    if isinstance(value, (*_BY_VALUE, *_BY_IDENTITY, KeyedByIdentity)):
        return value
    if isinstance(value, float | complex):
        return struct.pack("dd", value.real, value.imag)
    if isinstance(value, tuple | list | set | frozenset):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return tuple(map(_key, value.items()))
    if isinstance(value, slice | range):
        return _key((value.start, value.stop, value.step))
    if isinstance(value, functools.partial):
        return _key((value.func, value.args, value.keywords))
    if isinstance(value, types.MethodType | types.BuiltinFunctionType):
        return getattr(value, "__func__", value.__name__), _key(value.__self__)
    if isinstance(value, types.SimpleNamespace):
        return _key(vars(value))
    if dataclasses.is_dataclass(value):
        return _key(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            | getattr(value, "__dict__", {})
        )
    if parts := Registered.parts_of(value):
        return parts[0], _key(parts[1])
    raise DTypeError(
        f"a {type(value).__name__} cannot be a static argument: tfc could not tell when it changes",
        "Pass numbers, strings, tuples, lists, dicts, dataclasses, registered classes, enums or functions.",
    )
