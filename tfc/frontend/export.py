"""Jitted functions with full signatures, gathered for one artefact."""

from __future__ import annotations

from collections.abc import Mapping

from tfc.codegen.target import Target
from tfc.frontend.artifact import describe_structure
from tfc.frontend.compilation import Compilation
from tfc.frontend.jit import Jitted


def export(functions: Mapping[str, Jitted], target: Target) -> Compilation:
    lowered = {name: function.lower() for name, function in functions.items()}
    structures = {name: describe_structure(f.parameters, f.argument_names, f.structure) for name, f in lowered.items()}
    return Compilation({name: f.function for name, f in lowered.items()}, target, structures)
