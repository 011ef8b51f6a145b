"""Whose code a frame or a function is: the user's, an installed library's, or that of what tfc itself rests on."""

from __future__ import annotations

import enum
import functools
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from tfc.frontend.core.attempts import is_in_block
from tfc.ir.source import PACKAGE_FOLDER

_TRUSTED = frozenset({"tfc", "numpy", "builtins"})
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
# These ask about a type on behalf of their caller.
_ASKING_FOR_OTHERS = frozenset({"ABCMeta.__instancecheck__", "isscalar", "singledispatch.<locals>.wrapper"})
_FOR_ANY_ARRAYS = frozenset({"quimb", "symmray", "autoray", "cotengra", "opt_einsum", "einops"})
# Not "log", which is mostly NumPy's.
_SHOWING = frozenset({"print", "debug", "info", "warning", "warn", "write"})


class Owner(enum.Enum):
    USER = enum.auto()
    LIBRARY = enum.auto()
    # Python, NumPy and tfc.
    PLATFORM = enum.auto()


def package_of(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def owner_of(namespace: Mapping[str, Any]) -> Owner:
    """Of the module with these globals. An installed module that imports tfc is written for it, as a user's is."""
    return _owner(str(namespace.get("__name__")), str(namespace.get("__file__") or ""), "tfc" in namespace)


@functools.lru_cache(1 << 12)
def _owner(name: str, file: str, imports_tfc: bool) -> Owner:
    package = name.partition(".")[0]
    if package in _TRUSTED:
        return Owner.PLATFORM
    if not _INSTALLED.isdisjoint(file.split(os.sep)):
        return Owner.USER if imports_tfc else Owner.LIBRARY
    is_standard = package in sys.stdlib_module_names and (not file or file.startswith(_STANDARD_FOLDER))
    return Owner.PLATFORM if is_standard else Owner.USER


def users_frames(innermost: FrameType) -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(innermost) if owner_of(frame.f_globals) is Owner.USER)


def is_asked_by_user() -> bool:
    """For a `__class__` property: whether the user's own code is testing the type."""
    frame: FrameType | None = sys._getframe(1).f_back
    if frame is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        return False
    while frame is not None and frame.f_code.co_qualname in _ASKING_FOR_OTHERS:
        frame = frame.f_back
    return frame is not None and owner_of(frame.f_globals) is Owner.USER


def is_text_computed_with() -> bool:
    """For `__str__`: whether the user's own code wants the text, in a function that shows none."""
    frame = sys._getframe(1).f_back
    if frame is None or owner_of(frame.f_globals) is not Owner.USER:
        return False
    # In a compiled loop or branch text is shown as the program runs, where a description would pass for the value.
    return _SHOWING.isdisjoint(frame.f_code.co_names) or is_in_block()


def is_library_calling(frame: FrameType | None) -> bool:
    """Whether `frame`, or if it is NumPy's then its caller, belongs to a library that is written for NumPy's arrays."""
    while frame is not None and "tfc" not in (namespace := frame.f_globals):
        if (verdict := _is_library(str(namespace.get("__name__")), str(namespace.get("__file__") or ""))) is not None:
            return verdict
        frame = frame.f_back
    return False


@functools.lru_cache(1 << 12)
def _is_library(name: str, file: str) -> bool | None:
    """Of a module that does not import tfc. None for NumPy's."""
    package = name.partition(".")[0]
    return None if package == "numpy" else package not in _FOR_ANY_ARRAYS and _owner(name, file, False) is Owner.LIBRARY
