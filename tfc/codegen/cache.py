"""The disk cache of compiled modules, by content. Any fault in it costs a compile and nothing more."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

import platformdirs

from tfc.ir.files import write_atomically

MAX_BYTES = 1 << 30
_SUFFIX = ".module"
_DIGEST_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("TFC_CACHE_DIR") or platformdirs.user_cache_dir("tfc")).expanduser()


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _seal(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


def read(key: str) -> bytes | None:
    path = folder() / (key + _SUFFIX)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Eviction goes by last use.
    binary = entry[_DIGEST_BYTES:]
    return binary if entry[:_DIGEST_BYTES] == _seal(key, binary) else None


def write(key: str, binary: bytes) -> None:
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(folder() / (key + _SUFFIX), _seal(key, binary) + binary)
        total = 0
        for path, status in sorted(entries(), key=lambda entry: -entry[1].st_mtime):
            total += status.st_size
            if total > MAX_BYTES:
                path.unlink(missing_ok=True)


def entries() -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder().glob("*" + _SUFFIX):
        with contextlib.suppress(FileNotFoundError):  # Another process may evict it first.
            found.append((path, path.stat()))
    return found


def clear() -> None:
    for path, _ in entries():
        path.unlink(missing_ok=True)
