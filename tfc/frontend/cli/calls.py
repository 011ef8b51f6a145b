"""Matches the inputs of a command line to the parameters of a function, of an artefact or of a model."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tfc.frontend.cli.inputs import Inputs
from tfc.frontend.cli.literals import Literal
from tfc.frontend.core import pytrees
from tfc.frontend.jit.artifact import Artifact, LoadedFunction
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.ir.errors import ArgumentError, SignatureError


class Call(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def only_function(path: Path, artifact: Artifact) -> str:
    """The functions that --grad added do not make the choice ambiguous."""
    names = [each for each in artifact if each.removesuffix("_value_and_grad") not in set(artifact) - {each}]
    if len(names) != 1:
        raise ArgumentError(f"{path} has the functions {', '.join(artifact)}", f"Name one, as in {path}:{names[0]}.")
    return names[0]


def leaves_for(function: LoadedFunction, inputs: Inputs) -> dict[str, Any]:
    """By their names. Numbers take the dtypes of the signature."""
    types = dict(zip(function.argument_names, function.entry.interface.inputs))
    values, surplus = inputs.assigned(function.argument_names, function)
    if (count := len(values) + len(surplus)) != len(types):
        raise SignatureError(f"{function} takes {len(types)} arrays or numbers, and was given {count}")
    return {name: x.as_dtype(types[name].dtype, name) if isinstance(x, Literal) else x for name, x in values.items()}


def call_of_artifact(function: LoadedFunction, leaves: Mapping[str, Any]) -> Call:
    """An artefact keeps no nesting but the names, such as p['w'][0]. It takes a dict for any container."""
    arguments: dict[Any, Any] = {name: {} for name in function.parameters.positional}
    for name in function.argument_names:
        root, bracket, rest = name.partition("[")
        try:
            *path, last = root, *_keys(ast.parse(f"_{bracket}{rest}", mode="eval").body)
        except (SyntaxError, ValueError):  # The key was an object, of which only the text is left.
            return Call(lambda *given: function.call_flat(dict(zip(leaves, given))), tuple(leaves.values()), {})
        container = arguments
        for key in path:
            container = container.setdefault(key, {})
        container[last] = leaves[name]
    return Call(function, tuple(arguments.values()), {})


def _keys(node: ast.expr) -> list[Any]:
    return [*_keys(node.value), ast.literal_eval(node.slice)] if isinstance(node, ast.Subscript) else []


def call_of_model(name: str, function: Callable[..., Any], inputs: Inputs, target: str | None) -> Call:
    """Numbers stay Python's. A plain function gets whole ones as static arguments, so that `range(n)` works."""
    jitted: Jitted = function if isinstance(function, Jitted) else jit(function)
    parameters, shown = jitted.parameters, f"{name}{jitted.parameters.shown or ''}"
    traced = (each for each in parameters.positional if each not in parameters.static)
    nestings = dict.fromkeys(parameters.positional, pytrees.flatten(0)[1])
    nestings |= {each: entry.nesting for each, entry in zip(traced, parameters.entries or ())}
    leaves = {each: _leaf_names(each, nesting) for each, nesting in nestings.items()}
    keywords = _keyword_only(parameters.shown)
    values, surplus = inputs.assigned([leaf for names in leaves.values() for leaf in names], shown, keywords)
    values = {leaf: _plain(value) for leaf, value in values.items()}
    args, kwargs = list[Any](), {each: values[each] for each in keywords if each in values}
    for position, (each, names) in enumerate(leaves.items()):
        if missing := [leaf for leaf in names if leaf not in values]:
            if missing != names:
                raise SignatureError(f"{shown} was given no {missing[0]}")
        elif len(args) == position:
            args.append(nestings[each].unflatten(map(values.get, names)))
        else:
            kwargs[each] = nestings[each].unflatten(map(values.get, names))
    args += map(_plain, surplus)
    if isinstance(parameters.shown, inspect.Signature):
        try:
            parameters.shown.bind(*args, **kwargs)
        except TypeError as error:
            raise SignatureError(f"the inputs do not fit {shown}: {error}") from None
    if jitted is not function:
        jitted = jit(function, static_argnums=[i for i, value in enumerate(args) if type(value) in (int, bool)])
    return Call(on_target(jitted, target), tuple(args), kwargs)


def on_target(function: Jitted, target: str | None) -> Jitted:
    if target is None:
        return function
    return Jitted(function.function, **function.options | {"target": target, "arch": None})


def _leaf_names(name: str, nesting: pytrees.Structure) -> list[str]:
    return [pytrees.name_at([name], (0, *path)) for path in nesting.paths()]


def _keyword_only(signature: object) -> list[str]:
    declared = signature.parameters.values() if isinstance(signature, inspect.Signature) else ()
    return [each.name for each in declared if each.kind is each.KEYWORD_ONLY]


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Literal) else value
