"""The disk cache of compiled modules, by content. Any fault in it costs a compile and nothing more."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import itertools
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from tfc.codegen.toolchain import tally
from tfc.ir.files import DRAFT_NAME, PRIVATE, write_atomically

MAX_BYTES = 1 << 30
_SUFFIX = ".module"
_KEY = re.compile("[0-9a-f]{64}")
_DIGEST_BYTES = 32
# No write takes this long, so an older draft is that of a process that was killed.
_DRAFT_SECONDS = 600
# A folder of so few files is swept at each write. A larger one keeps a tally, and is swept when that says it is full.
_FEW_FILES = 64
# Such a sweep frees this part of the cache, so that many writes share its cost.
_HEADROOM = 1 / 8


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
    entry, path, counter = _seal(key, binary) + binary, folder() / (key + _SUFFIX), folder() / tally.NAME
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            write_atomically(path, entry, is_private=True)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            _remove_old_drafts()  # It may be these that have filled the disk.
            write_atomically(path, entry, is_private=True)
        is_large, kept = counter.exists() or _has_many_files(), int(MAX_BYTES * (1 - _HEADROOM))
        if not (is_large and tally.add(counter, len(entry), MAX_BYTES, lambda: _sweep(kept))):
            _sweep(MAX_BYTES)


def _has_many_files() -> bool:
    with os.scandir(folder()) as files:
        return next(itertools.islice(files, _FEW_FILES, None), None) is not None


def _sweep(limit: int) -> int:
    """Keep the entries that were used last, up to `limit` bytes. Gives their size."""
    _remove_old_drafts()
    newest_first = sorted(entries(), key=lambda entry: -entry[1].st_mtime)
    totals = list(itertools.accumulate(status.st_size for _, status in newest_first))
    _remove(path for (path, _), total in zip(newest_first, totals) if total > limit)
    return max((total for total in totals if total <= limit), default=0)


def _remove_old_drafts() -> None:
    _remove(path for path, status in _files(_is_draft, ".") if status.st_mtime < time.time() - _DRAFT_SECONDS)


def entries() -> list[tuple[Path, os.stat_result]]:
    return _files(_is_entry)


def clear() -> None:
    _remove(path for path, _ in entries() + _files(_is_draft, ".") + _files(tally.is_tally, "."))


def _is_entry(path: Path, status: os.stat_result) -> bool:
    """One with the name and the mode that tfc gives is its own even when damaged. Any other needs its checksum."""
    if path.suffix != _SUFFIX:
        return False
    is_as_written = _KEY.fullmatch(path.stem) and (os.name != "posix" or stat.S_IMODE(status.st_mode) == PRIVATE)
    return bool(is_as_written) or (status.st_size <= MAX_BYTES and _unsealed(path.stem, path.read_bytes()) is not None)


def _is_draft(path: Path, status: os.stat_result) -> bool:
    return bool(DRAFT_NAME.fullmatch(path.name))


def _files(is_wanted: Callable[[Path, os.stat_result], bool], prefix: str = "") -> list[tuple[Path, os.stat_result]]:
    """Only what tfc wrote: the folder may be one that holds other things."""
    found = []
    for path in folder().glob(f"{prefix}*"):
        with contextlib.suppress(OSError):  # Another process may remove it first.
            if stat.S_ISREG((status := path.lstat()).st_mode) and is_wanted(path, status):
                found.append((path, status))
    return found


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
