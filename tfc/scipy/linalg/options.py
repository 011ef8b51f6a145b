"""Checking the options of SciPy's functions."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tfc.ir.errors import ArgumentError, UnsupportedError


def require_among(name: str, option: str, value: Any, allowed: Collection[Any]) -> None:
    if value not in tuple(allowed):
        raise ArgumentError(f"{name}: {option} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def refuse(name: str, what: str, is_asked: Any, hint: str = "") -> None:
    if is_asked:
        raise UnsupportedError(f"tfc's version of scipy.linalg.{name} does not take {what}", hint)
