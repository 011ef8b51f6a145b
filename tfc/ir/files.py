"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import uuid
from functools import partial
from pathlib import Path

# Only a process that is killed while it writes leaves a file with this suffix.
DRAFT_SUFFIX = ".tfc-draft"


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
