"""Symmetric tensors: symmray's arrays as containers, and its operations on blocks whose sizes are symbolic."""

from __future__ import annotations

from typing import Any

from tfc.interop.symmetric import containers, flat, operations, truncation


def register(symmray: Any) -> None:
    containers.register(symmray)
    flat.register(symmray)
    operations.register(symmray)
    truncation.register(symmray)
