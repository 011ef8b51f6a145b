"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import uuid
from functools import partial
from pathlib import Path

# Only a process that is killed while it writes leaves a file with such a name.
DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.tfc-draft")
PRIVATE = 0o600


def write_atomically(path: Path, data: bytes, is_private: bool = False) -> None:
    """Unless it `is_private`, the file keeps the permissions of the one that it replaces."""
    draft, inherits = path.with_name(f".{uuid.uuid4().hex}.tfc-draft"), not is_private and path.exists()
    try:
        with open(draft, "xb", opener=partial(os.open, mode=PRIVATE if is_private or inherits else 0o666)) as file:
            if inherits:
                _copy_permissions(path, draft)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(source: Path, draft: Path) -> None:
    old = source.stat()
    if os.name == "posix":
        with contextlib.suppress(OSError):  # Only a member can give a file to a group, and only root to a user.
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copystat(source, draft)  # With its access lists.
    if draft.stat().st_gid != old.st_gid:
        draft.chmod(old.st_mode & ~stat.S_IRWXG)
