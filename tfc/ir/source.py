"""Lines of the user's program, for errors and for the locations of ops."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

import numpy as np

from tfc.ir.contexts import holding

# By the package's name, so that it stays right wherever this file moves.
PACKAGE_FOLDER = sys.modules["tfc"].__path__[0] + os.sep
_LIBRARY_FOLDERS = (
    PACKAGE_FOLDER,
    os.path.dirname(np.__file__) + os.sep,
    os.path.join(os.path.dirname(os.path.dirname(np.__file__)), "scipy", ""),
    os.path.join(os.path.dirname(os.__file__), "contextlib.py"),
    os.path.join(os.path.dirname(os.__file__), "functools.py"),
)


class SourceLine(NamedTuple):
    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" + (f", in {self.function}" if self.function else "")
        text = linecache.getline(self.file, self.line).strip()
        return f"{place}:  {text}" if text else place


@functools.lru_cache(1 << 12)
def is_user_file(path: str) -> bool:
    return not path.startswith(_LIBRARY_FOLDERS)


_blamed: ContextVar[SourceLine | None] = ContextVar("blamed", default=None)


def blaming(line: SourceLine | None) -> AbstractContextManager[None]:
    """For ops that belong to a line which has been left."""
    return holding(_blamed, line)


def user_line() -> SourceLine | None:
    """The innermost frame outside tfc, NumPy and SciPy."""
    if (blamed := _blamed.get()) is not None:
        return blamed
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        frame = frame.f_back
    if frame is None:
        return None
    code = frame.f_code
    return tuple.__new__(SourceLine, (code.co_filename, frame.f_lineno, code.co_name))
