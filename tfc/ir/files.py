"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    path = path.resolve() if path.is_file() else path  # Through a symbolic link, not over it.
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A pipe or a device cannot be replaced.
        return
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
