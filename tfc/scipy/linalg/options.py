"""Checking the options of SciPy's functions."""

from __future__ import annotations

from typing import Any

from tfc.ir.errors import UnsupportedError


def refuse(name: str, what: str, is_asked: Any, hint: str = "") -> None:
    if is_asked:
        raise UnsupportedError(f"tfc's version of scipy.linalg.{name} does not take {what}", hint)
