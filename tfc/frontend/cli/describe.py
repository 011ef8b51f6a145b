"""`tfc inspect` and `tfc devices`."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tfc.frontend.cli.files import is_model, show
from tfc.frontend.cli.signatures import describe_function
from tfc.frontend.jit.artifact import open_artifact
from tfc.ir.errors import ArgumentError, DeviceError
from tfc.ir.interface import Failure, Interface
from tfc.runtime.cpu import thread_count
from tfc.runtime.device import CPU, GPU_TARGETS, HINTS, survey


def inspect(artifact: Annotated[Path, typer.Argument(metavar="MODEL.vmfb")]) -> None:
    """Show how to call the functions of an artefact, its target, and what it needs. None of its code is run."""
    if is_model(artifact):
        raise ArgumentError(
            f"{artifact} is a Python file, and not an artefact", f"Make one with `tfc compile {artifact}`."
        )
    executable, (version, needs) = open_artifact(artifact)
    interfaces = {name: entry.interface for name, entry in executable.functions.items()}
    for name, interface in interfaces.items():
        show("\n".join(describe_function(name, interface.inputs, interface.outputs, interface.structure)))
        show(f"  run: {_command_for(artifact, name, interface)}")
    show(f"\ntarget: {needs.target}\narch: {needs.arch}")
    try:
        show(f"runs here: on {executable.choose_device(())}")
    except DeviceError as error:
        show(f"runs here: no, {error.message}")
    show(f"\nformat: {version}\nhost functions: {', '.join(needs.host_functions) or 'none'}")
    if needs.scalar_types:
        show(f"scalar types: {', '.join(needs.scalar_types)}")
    for name, interface in interfaces.items():
        if conditions := dict.fromkeys(map(_condition, interface.failures)):
            show("\n  ".join([f"checks of {name}:", *conditions]))


def _command_for(artifact: Path, name: str, interface: Interface) -> str:
    """With a file for each array, and a placeholder for each number."""
    words = (re.sub(r"\W+", "_", argument).strip("_") or "input" for argument in interface.structure["arguments"])
    inputs = (f"{word}.npy" if type.shape else word.upper() for word, type in zip(words, interface.inputs))
    return " ".join(["tfc run", shlex.quote(f"{artifact}:{name}"), *inputs])


def _condition(failure: Failure) -> str:
    return f"{failure.error} unless {failure.holds}" if failure.holds else f"{failure.error} if {failure.message}"


def devices() -> None:
    """List the usable devices, and say why a target has none."""
    show(f"cpu: {CPU.description}, {thread_count()} threads; archs {', '.join(CPU.archs or ())}")
    for target in GPU_TARGETS:
        found, reason = survey(target)
        for device in found:
            archs = f"; archs {', '.join(device.archs)}" if device.archs else ""
            lacks = f"; lacks {', '.join(sorted(device.missing_types))}" if device.missing_types else ""
            show(f"{device}: {device.description}{archs}{lacks}")
        if not found:
            show(f"{target}: not usable: {reason}\n  {HINTS[target]}")
