"""Jitted functions with full signatures, gathered for one artefact."""

from __future__ import annotations

from collections.abc import Mapping

from tfc.codegen.toolchain.target import Target
from tfc.frontend.driver.compilation import Compilation
from tfc.frontend.jit.artifact import describe_structure
from tfc.frontend.jit.jitted import Jitted, Lowered
from tfc.frontend.tracing.bodies import line_of
from tfc.ir.errors import EffectError
from tfc.ir.structure import function_key
from tfc.passes.ad.careful import Form


def _lower(name: str, function: Jitted) -> Lowered:
    """What it reads from outside becomes constants. A second trace tells a cache that fills from a change."""
    lowered = function.lower()
    if lowered.traced.watch.is_spent:
        first, lowered = lowered, function.lower()
        watch, differs = lowered.traced.watch, function_key(first.function) != function_key(lowered.function)
        if differs or watch.drawn or any(probe.array is not None for probe in watch.changed):
            hint = "Pass it in as an argument."
            raise EffectError(
                f"{name} cannot become an artefact: {watch.describe_change()}", hint, line_of(function.function)
            )
    if (changes := lowered.traced.changes).outside or changes.stored:
        where = changes.outside[0].last_write if changes.outside else line_of(function.function)
        raise EffectError(f"{name} cannot become an artefact: it changes something outside it", "Pass that in.", where)
    return lowered


def export(functions: Mapping[str, Jitted], target: Target) -> Compilation:
    lowered = {name: _lower(name, function) for name, function in functions.items()}
    structures = {
        name: describe_structure(f.parameters, f.argument_names, f.traced, f.nesting) for name, f in lowered.items()
    }
    return Compilation(
        {name: f.function for name, f in lowered.items()}, target, structures, form=Form.BOTH, is_artefact=True
    )
