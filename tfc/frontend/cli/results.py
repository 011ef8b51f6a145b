"""Printing and saving the arrays that `tfc run` gives."""

from __future__ import annotations

import io
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfc.frontend.cli.files import show, write_output
from tfc.ir.errors import ArgumentError

_EXACT: dict[str, Any] = {"separator": ", ", "floatmode": "unique"}


def check_format(output: Path | None, count: int) -> None:
    """Whether a file of this name can hold `count` arrays. One without a suffix, such as a pipe, gets a .npz."""
    suffix = output.suffix.lower() if output else ""
    if suffix not in ("", ".npz", ".npy"):
        hint = "Name a .npz or a .npy, or leave out -o to print the results as text."
        raise ArgumentError(f"tfc run cannot write a {suffix} file", hint)
    if suffix == ".npy" and count != 1:
        raise ArgumentError(f"a .npy holds one array, and there are {count} results", "Write a .npz.")


def write_arrays(output: Path | None, arrays: Mapping[str, np.ndarray]) -> None:
    """Without a path they are printed. Only a terminal gets a long array in short."""
    check_format(output, len(arrays))
    if output is None:
        is_terminal = sys.stdout is not None and sys.stdout.isatty()
        for array in arrays.values():
            is_long = array.size > np.get_printoptions()["threshold"]
            show(_in_full(array) if is_long and not is_terminal else np.array2string(array, **_EXACT))
        return
    buffer = io.BytesIO()
    if output.suffix.lower() == ".npy":
        np.save(buffer, next(iter(arrays.values())))
    else:
        # `np.savez` would take an array named "file" for its own argument.
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    write_output(output, buffer.getvalue())


def _in_full(array: np.ndarray, depth: int = 1) -> str:
    """A row to a line. `np.array2string` takes time that is quadratic in the length of an axis."""
    if array.ndim == 1:
        return f"[{', '.join(map(str, array))}]"
    return "[" + f",\n{' ' * depth}".join(_in_full(part, depth + 1) for part in array) + "]"
