"""Printing and saving the arrays that `tfc run` gives."""

from __future__ import annotations

import io
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfc.frontend.cli.files import show, write_output
from tfc.ir.errors import ArgumentError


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
        threshold = None if sys.stdout and sys.stdout.isatty() else sys.maxsize
        for array in arrays.values():
            show(np.array2string(array, separator=", ", floatmode="unique", threshold=threshold))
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
