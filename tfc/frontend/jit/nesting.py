"""How an artefact stores the nesting of values as plain data, and what it nests them in when it is loaded.

A file names no code that is imported or run. A registered container comes back as its class only if the loading
program has registered one of that name itself, and else as the tuple of its children.
"""

from __future__ import annotations

import collections
import dataclasses
import enum
import hashlib
import json
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.patterns import Layout, Pattern
from tfc.frontend.core.registry import Registration, Static
from tfc.ir.errors import ArtifactError

_SCALARS = (str, int, float, bool, type(None))
# These lie inside registered containers, which need them as they were.
_OWN_RECORDS = {cls.__name__: cls for cls in (Pattern, Layout)}


def _name_of(cls: Any) -> str:
    """Without the module, since a model's file has one name when it is compiled, and another when it is run."""
    return str(cls.__qualname__)


def encode(structure: pytrees.Structure, numbers: Iterator[int]) -> Any:
    """Its leaves are the next `numbers`."""
    if structure.is_leaf():
        return next(numbers)
    kind: Any = structure.type
    keys, parts = structure.entries(), [encode(child, numbers) for child in structure.children()]
    if isinstance(static := pytrees.static_of(structure), Static):
        return {"node": [_name_of(kind), _encode_static(static), parts]}
    if kind is type(None):
        return None
    if issubclass(kind, dict):
        if not all(isinstance(key, str | int) for key in keys):
            raise ArtifactError("an artefact can return a dict only if its keys are strings or integers")
        return {"dict": [[key, part] for key, part in zip(keys, parts)]}
    if kind in _OWN_RECORDS.values():
        return {kind.__name__: parts}
    names = keys if dataclasses.is_dataclass(kind) else getattr(kind, "_fields", None)
    if names is not None:  # The class is not at hand when the artefact is loaded, so it becomes a named tuple.
        return {"record": [[name, part] for name, part in zip(names, parts)]}
    return {"tuple" if issubclass(kind, tuple) else "list": parts}


def decode(skeleton: Any, leaves: Sequence[Any]) -> Any:
    if not isinstance(skeleton, dict):
        return None if skeleton is None else leaves[skeleton]
    ((kind, items),) = skeleton.items()
    if kind == "node":
        name, static, parts = items
        return _Stored(name, json.dumps(static), tuple(decode(part, leaves) for part in parts))
    if kind in ("tuple", "list", *_OWN_RECORDS):
        parts = [decode(item, leaves) for item in items]
        return parts if kind == "list" else tuple(parts) if kind == "tuple" else _OWN_RECORDS[kind](*parts)
    fields = {key: decode(item, leaves) for key, item in items}
    return fields if kind == "dict" else collections.namedtuple("Result", list(fields), rename=True)(*fields.values())


class Placeholder(str):
    """A leaf in the description of a function."""

    __repr__ = str.__str__


class _Stored:
    """A registered container, as a file describes it. Its structure builds the real one."""

    def __init__(self, name: str, static: str, children: tuple[Any, ...]) -> None:
        self.name, self.static, self.children = name, static, children

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.children))})"

    def built(self) -> Any:
        if any(type(leaf) is Placeholder for leaf in pytrees.flatten(self.children)[0]):
            return self
        if (cls := pytrees.registered_class(self.name)) is None or not (registration := pytrees.registration_of(cls)):
            return self.children
        return registration.rebuild(cls, registration.from_plain(_value_of(json.loads(self.static))), self.children)


pytrees.register_family(
    _Stored,
    Registration(
        lambda stored: (dict(enumerate(stored.children)), (stored.name, stored.static)),
        lambda _, static, children: _Stored(static[0], static[1], children).built(),
        is_own_key=True,
    ),
)


def _encode_static(static: Static) -> Any:
    def data_of(value: Any) -> Any:
        if type(value) in _SCALARS:
            return value
        if type(value) in (tuple, list, dict):
            return {type(value).__name__: list(map(data_of, value.items() if type(value) is dict else value))}
        raise ArtifactError(
            f"an artefact cannot give a {static.cls.__name__} whose static part holds a {type(value).__name__}",
            "Keep to numbers, strings, tuples, lists and dicts there, or return the arrays.",
        )

    return data_of(static.registration.to_plain(static.value))


def _value_of(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    ((kind, items),) = data.items()
    values = list(map(_value_of, items))
    return values if kind == "list" else tuple(values) if kind == "tuple" else dict(values)


def static_parts(roots: Sequence[str], structure: pytrees.Structure) -> dict[str, str]:
    """Of the registered containers among the arguments called `roots`, as texts that another process can compare."""
    found = ((path, pytrees.static_of(node)) for path, node in pytrees.subtrees(structure))
    return {
        pytrees.name_at(roots, path): f"{_name_of(each.cls)}({_text_of(each.registration.to_plain(each.value))})"
        for path, each in found
        if isinstance(each, Static)
    }


def _text_of(value: Any) -> str:
    kind = type(value)
    if isinstance(value, np.ndarray | Array):
        array = np.asarray(value)
        return f"{array.dtype}{list(array.shape)} {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
    if isinstance(value, type | types.FunctionType) and "<" not in _name_of(value):
        return _name_of(value)
    if isinstance(value, (*_SCALARS, complex, bytes, np.generic, np.dtype, np.ufunc, enum.Enum)):
        return repr(value)
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_text_of, value)))}}}"
    if isinstance(value, tuple | list | dict) or dataclasses.is_dataclass(kind):
        parts = (pytrees.children(value) or {}).items()
        shown = (
            _text_of(part) if isinstance(value, tuple | list) else f"{key!r}: {_text_of(part)}" for key, part in parts
        )
        return f"{'' if kind is tuple else kind.__name__}({', '.join(shown)})"
    raise ArtifactError(
        f"an artefact could not tell the {kind.__name__} in the static part of an argument from another",
        "Keep to numbers, strings, containers of them, and functions and classes with names of their own.",
    )
