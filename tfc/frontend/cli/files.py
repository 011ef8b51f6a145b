"""The files that commands name, read and written with typed errors."""

from __future__ import annotations

import sys
from pathlib import Path

from tfc.ir.errors import ArtifactError
from tfc.ir.files import write_atomically


def split_function(argument: str) -> tuple[Path, str | None]:
    """`model.py:loss` names a function in a file, unless all of it is the name of a file."""
    path, _, name = argument.rpartition(":")
    is_split = path and name.isidentifier() and not Path(argument).exists()
    return (Path(path), name) if is_split else (Path(argument), None)


def write_output(path: Path | None, data: bytes, source: Path | None = None) -> None:
    """To standard output if there is no path, or it is `-`."""
    if path is None or str(path) == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        if source is not None and path.exists() and path.samefile(source):
            raise ArtifactError(f"the output would overwrite {source}", "Name another file with -o.")
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device cannot be replaced.
        else:
            write_atomically(path.resolve() if path.exists() else path, data)  # Through a symbolic link, not over it.
    except OSError as error:
        raise ArtifactError(f"cannot write {path}: {error.strerror}") from None
