"""The files that commands name, read and written with typed errors."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from tfc.ir.errors import ArtifactError
from tfc.ir.files import write_atomically

# What a shell reports of a command that SIGPIPE has ended.
_CLOSED_PIPE_STATUS = 141


def split_function(argument: str) -> tuple[Path, str | None]:
    """`model.py:loss` names a function in a file, unless all of it is the name of a file."""
    path, _, name = argument.rpartition(":")
    is_split = path and name.isidentifier() and not Path(argument).exists()
    return (Path(path), name) if is_split else (Path(argument), None)


def is_model(path: Path) -> bool:
    """Any other file is taken for an artefact, so that nothing is run as Python by mistake."""
    return path.suffix.lower() == ".py"


def is_standard_output(path: Path | None) -> bool:
    return path is None or str(path) == "-" or _is_same_file(path, 1)


def _is_same_file(path: Path, other: Path | int) -> bool:
    """By identity, so that no link or spelling hides it."""
    try:
        return os.path.samestat(path.stat(), os.stat(other))
    except (OSError, ValueError):
        return False


def check_output(path: Path | None, inputs: Iterable[Path | int]) -> None:
    """Refuse a path that cannot be written, or only at a loss. `inputs` are paths or descriptors."""
    if path is None or str(path) == "-":
        return
    real = Path(os.path.realpath(path))
    if os.path.isdir(path) or not (os.path.exists(path) or os.path.isdir(real.parent)):
        raise ArtifactError(f"cannot write {path}: {'it is a' if os.path.isdir(path) else 'there is no such'} folder")
    if os.path.isfile(path):
        if any(_is_same_file(path, each) for each in inputs):
            raise ArtifactError(f"the output would overwrite {path}, which is an input", "Name another file with -o.")
        if real.suffix == ".py":  # A model may import it only when it is run in another way.
            raise ArtifactError(f"the output would overwrite the Python file {path}", "Name another file with -o.")


def write_output(path: Path | None, data: bytes) -> None:
    """To standard output if there is no path, or it is `-`."""
    # Replacing the file behind /dev/stdout would drop what `>>` was to keep.
    if path is None or is_standard_output(path):
        _write_to_standard_output(data)
        return
    try:
        with contextlib.suppress(FileNotFoundError):
            path.stat()  # A loop of links is an error, and not a new file.
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device cannot be replaced.
        else:
            write_atomically(Path(os.path.realpath(path)), data)  # Through a symbolic link, not over it.
    except OSError as error:
        raise ArtifactError(f"cannot write {path}: {error.strerror}") from None


def show(text: str) -> None:
    """As `print`, but a failure is an error of the command."""
    _write_to_standard_output(f"{text}\n".encode(sys.stdout.encoding if sys.stdout else "ascii", "backslashreplace"))


def note(text: str) -> None:
    """For the person, on standard error, so that a pipe gets only the output."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(text, file=sys.stderr, flush=True)


def _write_to_standard_output(data: bytes) -> None:
    if sys.stdout is None:
        raise ArtifactError("cannot write to standard output: it is closed")
    try:
        rest = memoryview(data)
        while rest:  # Under `python -u`, one write may take only a part.
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would try again at exit.
        if error.errno == errno.EPIPE:
            sys.exit(_CLOSED_PIPE_STATUS)
        raise ArtifactError(f"cannot write to standard output: {error.strerror}") from None
