"""The disk cache of compiled modules, by content. Any fault in it costs a compile and nothing more."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from tfc.ir.files import DRAFT_SUFFIX, write_atomically

MAX_BYTES = 1 << 30
_SUFFIX = ".module"
_DIGEST_BYTES = 32
# No write takes this long, so an older draft is that of a process that was killed.
_DRAFT_SECONDS = 600


def folder() -> Path:
    return Path(os.environ.get("TFC_CACHE_DIR") or platformdirs.user_cache_dir("tfc")).expanduser()


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _seal(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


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
    binary = entry[_DIGEST_BYTES:]
    return binary if entry[:_DIGEST_BYTES] == _seal(key, binary) else None


def write(key: str, binary: bytes) -> None:
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        # First, since it may be these that have filled the disk.
        _remove(path for path, status in _files(DRAFT_SUFFIX) if status.st_mtime < time.time() - _DRAFT_SECONDS)
        write_atomically(folder() / (key + _SUFFIX), _seal(key, binary) + binary, mode=0o600)
        newest_first = sorted(entries(), key=lambda entry: -entry[1].st_mtime)
        totals = itertools.accumulate(status.st_size for _, status in newest_first)
        _remove(path for (path, _), total in zip(newest_first, totals) if total > MAX_BYTES)


def entries() -> list[tuple[Path, os.stat_result]]:
    return _files(_SUFFIX)


def clear() -> None:
    _remove(path for path, _ in entries() + _files(DRAFT_SUFFIX))


def _files(suffix: str) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder().glob("*" + suffix):
        with contextlib.suppress(FileNotFoundError):  # Another process may remove it first.
            found.append((path, path.stat()))
    return found


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
