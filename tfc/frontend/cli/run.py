"""`tfc run`."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Annotated

import numpy as np
import typer

from tfc.frontend.cli.files import check_output, split_function
from tfc.frontend.cli.results import check_format, write_arrays
from tfc.frontend.jit.artifact import load
from tfc.ir.errors import ArgumentError, ArtifactError, SignatureError


def command(
    artifact: Annotated[str, typer.Argument(metavar="MODEL.vmfb[:FUNCTION]")],
    inputs: Annotated[list[Path] | None, typer.Argument(help="A .npy for each argument, or a .npz of several.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .npz for the results, or a .npy for one. Default: print them."),
    ] = None,
) -> None:
    """Call a compiled function on arrays from files."""
    path, name = split_function(artifact)
    loaded = load(path)
    if name is None:
        # The functions that --grad added do not make the choice ambiguous.
        names = [each for each in loaded if each.removesuffix("_value_and_grad") not in set(loaded) - {each}]
        if len(names) != 1:
            raise ArgumentError(f"{path} has the functions {', '.join(loaded)}", f"Name one, as in {path}:{names[0]}.")
        name = names[0]
    function = loaded[name]
    # Before the call, which may take hours.
    check_output(output, [path, *(inputs or [])])
    saved = function.named_results()
    if len(saved) != 1 or output is None or output.suffix.lower() != ".npy":
        saved |= {name: i for name, i in function.named_changes().items() if i not in saved.values()}
    check_format(output, len(saved))
    named: dict[str, np.ndarray] = {}
    in_order: list[np.ndarray] = []
    for file in inputs or []:
        for key, array in _read(file):
            if key is None:
                in_order.append(array)
            elif key in named or key not in function.argument_names:
                raise SignatureError(
                    f"{file} holds {key!r}, which is {'given twice' if key in named else 'no argument'} of {function}"
                )
            else:
                named[key] = array
    rest = [each for each in function.argument_names if each not in named]
    if len(in_order) != len(rest):
        raise SignatureError(f"{function} was given {len(named) + len(in_order)} arrays")
    # A file does not tell a scalar from an array without axes.
    leaves = {key: x if x.ndim else x[()] for key, x in (named | dict(zip(rest, in_order))).items()}
    results = function.call_flat(leaves)
    write_arrays(output, {name: np.asarray(results[i]) for name, i in saved.items()})


def _read(path: Path) -> list[tuple[str | None, np.ndarray]]:
    """The arrays of a file, with their names if they have any."""
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return [(None, content)]
        with content:
            members = dict(content)
        if stray := [key for key, member in members.items() if not isinstance(member, np.ndarray)]:
            raise ValueError(f"its member {stray[0]!r} is no array")
        numbers = {key: int(digits) for key in members if (digits := key.removeprefix("arr_")).isdecimal()}
        keys = sorted(members, key=lambda key: numbers.get(key, 0))
        return [(None if key in numbers else key, members[key]) for key in keys]
    except OSError as error:
        raise ArtifactError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it is not a .npy or .npz file of numbers" if "pickle" in str(error) else error
        raise ArtifactError(
            f"cannot read {path}: {reason}", "Save arrays of numbers with numpy.save or numpy.savez."
        ) from None
