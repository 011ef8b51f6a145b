"""The disk cache of compiled modules, by content. Any fault in it costs a compile and nothing more."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from tfc.ir.files import DRAFT_NAME, PRIVATE, write_atomically

MAX_BYTES = 1 << 30
_SUFFIX = ".module"
_KEY = re.compile("[0-9a-f]{64}")
_DIGEST_BYTES = 32
# No write takes this long, so an older draft is that of a process that was killed.
_DRAFT_SECONDS = 600


def folder() -> Path:
    return Path(os.environ.get("TFC_CACHE_DIR") or platformdirs.user_cache_dir("tfc")).expanduser()


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _seal(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(key) + binary).digest()


def _unsealed(key: str, entry: bytes) -> bytes | None:
    binary = entry[_DIGEST_BYTES:]
    return binary if entry[:_DIGEST_BYTES] == _seal(key, binary) else None


def _is_private(status: os.stat_result) -> bool:
    """An entry is native code, so one that another user could have written is never loaded."""
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def read(key: str) -> bytes | None:
    path = folder() / (key + _SUFFIX)
    try:
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            entry = file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Eviction goes by last use.
    return _unsealed(key, entry)


def write(key: str, binary: bytes) -> None:
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        # First, since it may be these that have filled the disk.
        _remove(path for path, status in _files(_is_draft) if status.st_mtime < time.time() - _DRAFT_SECONDS)
        write_atomically(folder() / (key + _SUFFIX), _seal(key, binary) + binary, is_private=True)
        newest_first = sorted(entries(), key=lambda entry: -entry[1].st_mtime)
        totals = itertools.accumulate(status.st_size for _, status in newest_first)
        _remove(path for (path, _), total in zip(newest_first, totals) if total > MAX_BYTES)


def entries() -> list[tuple[Path, os.stat_result]]:
    return _files(_is_entry)


def clear() -> None:
    _remove(path for path, _ in entries() + _files(_is_draft))


def _is_entry(path: Path, status: os.stat_result) -> bool:
    """One with the name and the mode that tfc gives is its own even when damaged. Any other needs its checksum."""
    if path.suffix != _SUFFIX:
        return False
    is_as_written = _KEY.fullmatch(path.stem) and (os.name != "posix" or stat.S_IMODE(status.st_mode) == PRIVATE)
    return bool(is_as_written) or (status.st_size <= MAX_BYTES and _unsealed(path.stem, path.read_bytes()) is not None)


def _is_draft(path: Path, status: os.stat_result) -> bool:
    return bool(DRAFT_NAME.fullmatch(path.name))


def _files(is_wanted: Callable[[Path, os.stat_result], bool]) -> list[tuple[Path, os.stat_result]]:
    """Only what tfc wrote: the folder may be one that holds other things."""
    found = []
    for path in folder().glob("*"):
        with contextlib.suppress(OSError):  # Another process may remove it first.
            if stat.S_ISREG((status := path.lstat()).st_mode) and is_wanted(path, status):
                found.append((path, status))
    return found


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
