"""`tfc inspect` and `tfc devices`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from tfc.frontend.cli.files import show
from tfc.frontend.jit.artifact import LoadedFunction, open_artifact
from tfc.ir.errors import DeviceError
from tfc.runtime.cpu import thread_count
from tfc.runtime.device import CPU, GPU_TARGETS, HINTS, survey


def inspect(artifact: Annotated[Path, typer.Argument(metavar="MODEL.vmfb")]) -> None:
    """Show the functions of an artefact, its target, and what it needs. None of its code is run."""
    executable, (version, needs) = open_artifact(artifact)
    show(f"format: {version}\ntarget: {needs.target}\narch: {needs.arch}")
    if needs.scalar_types:
        show(f"scalar types: {', '.join(needs.scalar_types)}")
    show(f"host functions: {', '.join(needs.host_functions) or 'none'}")
    try:
        show(f"runs here: on {executable.choose_device(())}")
    except DeviceError as error:
        show(f"runs here: no, {error.message}")
    show("functions:")
    for name, entry in executable.functions.items():
        show(f"  {LoadedFunction(name, entry)}")
        conditions = (
            f"{failure.error} unless {failure.holds}" if failure.holds else f"{failure.error} if {failure.message}"
            for failure in entry.interface.failures
        )
        for condition in dict.fromkeys(conditions):
            show(f"    {condition}")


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
