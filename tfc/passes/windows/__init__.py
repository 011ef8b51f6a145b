"""Reads and writes of a part of an array, and making them cost no more than that part."""

from tfc.passes.windows.narrow import narrow_windows

__all__ = ["narrow_windows"]
