"""Calling the functions of a compiled file, without the compiler."""

from __future__ import annotations

import inspect
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.driver.arguments import as_argument, bind_arguments, invoke, not_an_array
from tfc.frontend.jit.calling import CompiledFunction, Runner
from tfc.frontend.jit.nesting import decode, encode, static_parts
from tfc.frontend.jit.parameters import Call, FlatCall, Parameters
from tfc.frontend.jit.prepared import Outcome, PreparedCall
from tfc.frontend.jit.specializations import Specialization
from tfc.frontend.mutation.layouts import strides_of
from tfc.frontend.rules.extension import ExtensionOp
from tfc.frontend.tracing.changes import Changes, Refilled, Source, Written
from tfc.ir.errors import AliasError, ArtifactError, DTypeError, MissingFunctionError, SignatureError
from tfc.ir.ops.custom import HostFunction
from tfc.ir.source import SourceLine
from tfc.runtime.executable import EntryPoint, Executable
from tfc.runtime.seal import Manifest, unseal


def describe_structure(
    parameters: list[str], argument_names: list[str], traced: Specialization, nesting: pytrees.Structure
) -> Any:
    """What an artefact stores beside the flat types, as plain JSON data."""
    results, changes = traced.structure, traced.changes
    refills = [
        [_plain(each.path), _plain(each.keys), encode(each.nesting, itertools.count()), _plain(each.sources)]
        for each in changes.refilled
    ]
    effects = {
        "written": [[_plain(path), where] for path, where in changes.written],
        "refilled": refills,
        "values": traced.changed_at,
        "without_axes": traced.without_axes,
        "row_major": traced.uses_layouts,
        "scalars": [[argument_names[i], where] for i, where in traced.augmented.items()],
    }
    skeleton = encode(results, itertools.count())
    stored = {"parameters": parameters, "arguments": argument_names, "results": skeleton, "effects": effects}
    return stored | {"static": static} if (static := static_parts(parameters, nesting)) else stored


def _plain(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return list(map(_plain, data))
    if type(data) not in (str, int, float, bool, type(None)):
        raise ArtifactError(f"an artefact cannot store the {type(data).__name__} that it puts in an argument")
    return data


def _structure_of(skeleton: Any, leaves: int) -> pytrees.Structure:
    return pytrees.flatten(decode(skeleton, range(leaves)))[1]


def _changes(effects: dict[str, Any]) -> Changes:
    written = [Written(tuple(path), where and SourceLine(*where)) for path, where in effects.get("written", ())]
    refilled = [
        Refilled(tuple(path), keys, _structure_of(skeleton, len(sources)), [Source(*source) for source in sources])
        for path, keys, skeleton, sources in effects.get("refilled", ())
    ]
    return Changes(written, refilled)


def outcome_of(stored: Any, outputs: int) -> Outcome:
    """From what `describe_structure` gave, for a function with so many flat `outputs`."""
    effects, structure = stored.get("effects", {}), _structure_of(stored["results"], outputs)
    return Outcome(structure, effects.get("without_axes", []), _changes(effects), effects.get("values", []), None)


class LoadedFunction(CompiledFunction):
    """One function of an artefact. It takes the arguments of the function that was compiled."""

    def __init__(self, name: str, entry: EntryPoint) -> None:
        self.__name__, self.entry, stored = name, entry, entry.interface.structure
        self.argument_names: list[str] = stored["arguments"]
        self._static: dict[str, str] = stored.get("static", {})
        self._effects, self.outcome = stored.get("effects", {}), outcome_of(stored, len(entry.interface.outputs))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in stored["parameters"]])
        super().__init__(Parameters(self, None, (), ()))
        self.parameters.shown = repr(self)

    def __repr__(self) -> str:
        inputs = ", ".join(f"{name}: {type}" for name, type in zip(self.argument_names, self.entry.interface.inputs))
        return f"{self.__name__}({inputs}) -> ({', '.join(map(str, self.entry.interface.outputs))})"

    def _flatten(self, call: Call) -> FlatCall:
        given = self.parameters.by_name(call)
        leaves = dict(pair for item in given.items() for pair in self._leaves(*item))
        arrays, structure = self._arrays(leaves), pytrees.flatten(list(given.values()))[1]
        self._require_static_parts(list(given), structure)
        if pytrees.leaf_names(list(given), structure) != self.argument_names:
            structure = pytrees.flatten(dict.fromkeys(self.argument_names, 0))[1]
        return FlatCall(call, [leaves[name] for name in self.argument_names], arrays, [], structure)

    def _prepare(self, flat: FlatCall, leaves: list[Any]) -> PreparedCall:
        bound = bind_arguments(self.entry, flat.arrays, self.argument_names)
        return PreparedCall(bound, self.outcome, self.parameters.by_name(flat.call), leaves, flat.arrays)

    def _on_traced(self, flat: FlatCall) -> Runner:
        """An artefact has no derivative, so only values that need none may enter it."""
        for x in flat.arrays:
            x._leaving("an argument")
        return lambda _, values: self._prepare(flat, flat.arrays).run(flat.arrays, values)

    def _require_static_parts(self, roots: list[str], structure: pytrees.Structure) -> None:
        """They are constants of the compiled code. A tuple of the children may stand for such a container."""
        found = static_parts(roots, structure) if self._static else {}
        for name, wanted in self._static.items():
            if found.get(name, wanted) != wanted:
                message = f"{self.__name__} was compiled for {name} as {wanted}, not as {found[name]}"
                raise SignatureError(message, "Pass one with that static part, or compile it again.")

    def _require_layouts(self, leaves: Mapping[str, Any]) -> None:
        """It was traced for scalars and for arrays in row-major order. For others, NumPy may do something else."""
        for name, where in self._effects.get("scalars", ()):
            if strides_of(leaves.get(name)) is not None:
                message = f"{self.__name__} takes {name} as a scalar, and would not change this array without axes"
                raise AliasError(message, f"Pass {name}[()].", where and SourceLine(*where))
        for name, leaf in leaves.items() if self._effects.get("row_major") else ():
            if strides_of(leaf):
                message = f"{self.__name__} writes through a reshape, and {name} is not in row-major order"
                raise AliasError(message, f"Pass {name}.copy().")

    def _leaves(self, name: str, tree: Any) -> Iterator[tuple[str, Any]]:
        """As under `jit`, a list is one array where the signature has one."""
        if name in self.argument_names:
            yield name, as_array(tree) if isinstance(tree, list | tuple) else tree
        elif (structure := pytrees.flatten(tree)[1]).is_leaf():
            yield name, tree
        else:
            for key, child in zip(structure.entries(), structure.one_level().flatten_up_to(tree)):
                yield from self._leaves(f"{name}[{key!r}]", child)

    def call_flat(self, leaves: Mapping[str, Any]) -> list[Array]:
        """From the leaves of the arguments, by name, to those of the result and the new values. It changes nothing."""
        arrays = self._arrays(leaves)
        return invoke(bind_arguments(self.entry, arrays, self.argument_names), arrays)

    def _arrays(self, leaves: Mapping[str, Any]) -> list[Array]:
        if leaves.keys() != set(self.argument_names):
            raise SignatureError(f"{self} was given {', '.join(leaves) or 'nothing'}")
        self._require_layouts(leaves)
        arrays = []
        for name, type in zip(self.argument_names, self.entry.interface.inputs):
            try:
                arrays.append(as_argument(leaves[name], type.dtype))
            except DTypeError as error:
                raise not_an_array(name, error) from None
        return arrays


class Artifact:
    """The functions of a compiled file, as attributes and by name."""

    def __init__(self, path: Path, functions: dict[str, LoadedFunction]) -> None:
        self._path = path
        self._functions = functions
        # `__getattr__` is reached through an exception, which takes a tenth of the time of a small call.
        vars(self).update({name: function for name, function in functions.items() if not name.startswith("_")})

    def __getitem__(self, name: str) -> LoadedFunction:
        if name not in self._functions:
            raise MissingFunctionError(f"{self._path} has no function {name!r}", f"It has {', '.join(self)}.")
        return self._functions[name]

    def __getattr__(self, name: str) -> LoadedFunction:
        if "_functions" not in vars(self):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Any:
        return iter(self._functions)

    def __dir__(self) -> list[str]:
        return list(self._functions)

    def __repr__(self) -> str:
        return "\n  ".join([f"Artifact({str(self._path)!r})", *map(repr, self._functions.values())])


def open_artifact(path: Path, bodies: Mapping[str, HostFunction] = {}) -> tuple[Executable, Manifest]:
    try:
        binary = path.read_bytes()
    except OSError as error:
        raise ArtifactError(f"cannot read {path}: {error.strerror}", "Make it with `tfc compile model.py`.") from None
    try:
        module, manifest = unseal(binary)
        return Executable(module, manifest.requirements, bodies), manifest
    except ArtifactError as error:
        raise ArtifactError(f"{path}: {error.message}", error.hint) from None


def load(path: str | os.PathLike[str], *, extensions: Iterable[ExtensionOp] = ()) -> Artifact:
    """Open a file that `tfc compile` wrote. It is native code: trust it as you would a program.

    A file holds no Python, so `extensions` must give the ops whose NumPy bodies it calls.
    """
    executable, _ = open_artifact(Path(path), {op.family_id: op.host_function for op in extensions})
    return Artifact(Path(path), {name: LoadedFunction(name, entry) for name, entry in executable.functions.items()})
