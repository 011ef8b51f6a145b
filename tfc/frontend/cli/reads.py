"""Finds the files that a model reads or imports, so that no output replaces one."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_watching: list[set[Path]] = []


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _watching:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
            with contextlib.suppress(OSError):  # The current folder may be gone.
                _watching[-1].add(Path(os.fsdecode(path)).absolute())


@cache
def _start_noting() -> None:
    """Once, since a hook cannot be removed."""
    sys.addaudithook(_note)


@contextlib.contextmanager
def watching_reads() -> Iterator[set[Path]]:
    """The set is complete after the block. It misses what a C library opens by itself."""
    _start_noting()
    _watching.append(found := set[Path]())
    try:
        yield found
    finally:
        _watching.pop()
    # A module with cached bytecode is imported without opening its source. `getattr` would wake a lazy module.
    files = (inspect.getattr_static(module, "__file__", None) for module in list(sys.modules.values()))
    found.update(Path(file) for file in files if isinstance(file, str))
