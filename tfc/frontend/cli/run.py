"""`tfc run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from tfc.frontend.cli.calls import call_of_model, leaves_for, only_function
from tfc.frontend.cli.files import check_output, is_model, note, split_function
from tfc.frontend.cli.inputs import HELP, Inputs, read_inputs, refuse_option
from tfc.frontend.cli.model import choose_function, open_model, refuse_for_artifact, running_user_code
from tfc.frontend.cli.reads import watching_reads
from tfc.frontend.cli.results import check_format, write_arrays
from tfc.frontend.cli.signatures import named_changes
from tfc.frontend.jit.artifact import load
from tfc.frontend.jit.prepared import Outcome
from tfc.ir.errors import ArgumentError


class _Saved(NamedTuple):
    """Positions among the flat results, by the names that they are saved under."""

    results: dict[str, int]
    changes: dict[str, int]


def command(
    file: Annotated[str, typer.Argument(metavar="MODEL.vmfb|MODEL.py[:FUNCTION]")],
    inputs: Annotated[list[str] | None, typer.Argument(help=HELP)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .npz for the results, or a .npy for one. Default: print them."),
    ] = None,
    target: Annotated[str | None, typer.Option(help="For a .py file. Default: the function's own.")] = None,
) -> None:
    """Call a function of an artefact or of a Python file, on arrays from files and on numbers."""
    refuse_option(file)
    path, name = split_function(file)
    given = read_inputs(inputs or [])
    # Before the call, which may take hours.
    check_output(output, [path, *given.files])
    if is_model(path):
        saved, flat = _run_model(path, name, given, output, target)
    else:
        refuse_for_artifact(path, target=target)
        saved, flat = _run_artifact(path, name, given, output)
    results, changes = ({name: np.asarray(flat[i]) for name, i in part.items()} for part in saved)
    if output is not None:
        write_arrays(output, results | changes)
        return
    write_arrays(None, results)
    for name, array in changes.items():
        note(f"{name} after the call:")
        write_arrays(None, {name: array})


def _run_artifact(path: Path, name: str | None, given: Inputs, output: Path | None) -> tuple[_Saved, Sequence[Any]]:
    artifact = load(path)
    function = artifact[name := name or only_function(path, artifact)]
    leaves = leaves_for(function, given)
    return _what_to_save(name, function.outcome, output), function.call_flat(leaves)


def _run_model(
    path: Path, name: str | None, given: Inputs, output: Path | None, target: str | None
) -> tuple[_Saved, Sequence[Any]]:
    # The model may move to another folder.
    anchored = None if output is None or str(output) == "-" else output.absolute()
    with watching_reads() as reads, open_model(path) as namespace, running_user_code(path):
        name, chosen = choose_function(path, namespace, name)
        function, args, kwargs = call_of_model(name, chosen, given, target)
        traced, operands = function.specialize(args, kwargs)
        saved = _what_to_save(name, traced, output)
        check_output(anchored, list(reads))
        flat = traced.program.run(list(map(np.asarray, operands)))
    check_output(output, reads)
    return saved, flat


def _what_to_save(name: str, outcome: Outcome, output: Path | None) -> _Saved:
    results = {f"arr_{i}": i for i in range(outcome.structure.num_leaves)}
    changes = {key: i for key, i in named_changes(outcome).items() if i >= len(results)}
    if not results and not changes:
        message = f"{name} returns nothing and changes no argument"
        if output is not None:
            raise ArgumentError(f"{message}, so there is nothing to write to {output}", "Return what it computes.")
        note(message)
    elif changes and len(results) == 1 and output is not None and output.suffix.lower() == ".npy":
        note(f"{output} gets only the result. A .npz would also hold the new {', '.join(changes)}.")
        changes = {}
    check_format(output, len(results | changes))
    return _Saved(results, changes)
