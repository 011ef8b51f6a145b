"""The values that a command line gives a function: arrays in files, and numbers."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from tfc.frontend.cli.literals import Literal, parse_literal
from tfc.ir.errors import ArgumentError, ArtifactError, SignatureError

HELP = "For each argument a .npy or a number, such as 3, -0.5, 1+2j or True. A .npz gives several."
# The parser then leaves negative numbers alone, and `refuse_option` reports what is really unknown.
SETTINGS = {"ignore_unknown_options": True}
_HINT = "An argument is a .npy or .npz file, or a number such as 3, -0.5, 1e-3, 1+2j or True."


@dataclass
class Inputs:
    """Each value is an array, a NumPy scalar or a `Literal`."""

    files: list[Path] = field(default_factory=list)
    in_order: list[Any] = field(default_factory=list)
    # With the file of each.
    named: list[tuple[str, Any, Path]] = field(default_factory=list)

    def assigned(
        self, names: Sequence[str], function: object, keywords: Sequence[str] = ()
    ) -> tuple[dict[str, Any], list[Any]]:
        """By name, and those that are left over. Unnamed ones fill the gaps in `names`, and never `keywords`."""
        values: dict[str, Any] = {}
        for name, value, file in self.named:
            if name in values or name not in (*names, *keywords):
                problem = "given twice" if name in values else "no argument"
                raise SignatureError(f"{file} holds {name!r}, which is {problem} of {function}")
            values[name] = value
        rest = [name for name in names if name not in values]
        return values | dict(zip(rest, self.in_order)), self.in_order[len(rest) :]


def refuse_option(text: str) -> None:
    if text.startswith("-") and not os.path.lexists(text) and not os.path.lexists(text.rpartition(":")[0]):
        raise ArgumentError(f"{text} is not an option, a number or a file", "--help lists the options.")


def read_inputs(texts: Sequence[str]) -> Inputs:
    inputs = Inputs()
    for text in texts:
        if isinstance(literal := parse_literal(text), Literal):
            inputs.in_order.append(literal)
            continue
        refuse_option(text)
        inputs.files.append(file := Path(text))
        for name, array in _read(file):
            value = array if array.ndim else array[()]  # A file does not tell a scalar from an array without axes.
            if name is None:
                inputs.in_order.append(value)
            else:
                inputs.named.append((name, value, file))
    return inputs


def _read(path: Path) -> list[tuple[str | None, np.ndarray]]:
    """The arrays of a file, with their names if they have any."""
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return [(None, content)]
        with content:
            members = dict(content)
        if stray := [key for key, member in members.items() if not isinstance(member, np.ndarray)]:
            raise ValueError(f"its member {stray[0]!r} is no array")
        numbers = {key: int(digits) for key in members if (digits := key.removeprefix("arr_")).isdecimal()}
        keys = sorted(members, key=lambda key: numbers.get(key, 0))
        return [(None if key in numbers else key, members[key]) for key in keys]
    except OSError as error:
        raise ArtifactError(f"cannot read {path}: {error.strerror or error}", _HINT) from None
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it is not a .npy or .npz file of numbers" if "pickle" in str(error) else error
        raise ArtifactError(
            f"cannot read {path}: {reason}", "Save arrays of numbers with numpy.save or numpy.savez."
        ) from None
