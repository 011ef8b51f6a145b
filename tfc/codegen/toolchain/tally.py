"""An upper bound on the size of a large cache, which all processes share, so that a write need not list the entries.

It is the length of a file: one byte for each KiB. Appending is atomic, so it needs no lock, for which a stopped process
could keep the others waiting.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from pathlib import Path

from tfc.ir.files import PRIVATE

NAME = ".size.tfc-tally"
_UNIT = 1 << 10
_FLAGS = os.O_WRONLY | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def is_tally(path: Path, status: os.stat_result) -> bool:
    is_own = os.name != "posix" or (status.st_uid == os.geteuid() and stat.S_IMODE(status.st_mode) == PRIVATE)
    return path.name == NAME and stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and is_own


def add(path: Path, size: int, limit: int, sweep: Callable[[], int]) -> bool:
    """Count `size` more bytes. Past `limit`, `sweep` makes room and gives the true size. False if there is no tally."""
    try:
        file = os.open(path, _FLAGS | os.O_CREAT, PRIVATE)
    except OSError:
        return False
    try:
        if not is_tally(path, status := os.fstat(file)):
            return False
        if not status.st_size:  # A new one says that the cache is full, until a sweep has come to its end.
            os.ftruncate(file, limit // _UNIT + 1)
        os.write(file, bytes(_units(size)))
        if (before := os.fstat(file).st_size) > limit // _UNIT:
            found = sweep()
            # What others have added meanwhile stays. If it is less than nothing, one of them has swept too.
            if (added := os.fstat(file).st_size - before) >= 0:
                os.ftruncate(file, _units(found) + added)
        return True
    except OSError:
        return False
    finally:
        os.close(file)


def _units(size: int) -> int:
    return size // _UNIT + 1
