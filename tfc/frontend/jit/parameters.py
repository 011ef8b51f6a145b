"""Sorting the arguments of a call into static and traced ones, and matching the traced ones to a signature."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.static import GENERATORS, GivenGenerator
from tfc.frontend.lists.signatures import with_parts
from tfc.ir.errors import ArgumentError, DTypeError, SignatureError
from tfc.ir.signature import Spec, parse_spec, solve


class Call(NamedTuple):
    """Arguments by position, or by name if they are keyword-only."""

    traced: dict[int | str, Any]
    static: dict[int | str, Any]

    def with_generators_static(self) -> Call:
        """Each leaves None in its place among the traced arguments."""
        found = {key: GivenGenerator(x) for key, x in (self.traced | self.static).items() if type(x) in GENERATORS}
        return Call(self.traced | dict.fromkeys(found.keys() & self.traced.keys()), self.static | found)

    def invoke(self, function: Callable[..., Any], traced: Sequence[Any]) -> Any:
        static = {key: x.generator if type(x) is GivenGenerator else x for key, x in self.static.items()}
        arguments = dict(zip(self.traced, traced)) | static
        keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
        return as_written(function)(*(arguments[i] for i in range(len(arguments) - len(keywords))), **keywords)


@dataclass(eq=False)
class Arrangement:
    """Which parameter each argument goes to, in all calls with so many positional arguments and these keywords."""

    # The positions are among the arguments as given, followed by the defaults of these parameters.
    traced: dict[int | str, int]
    static: dict[int | str, int]
    defaults: list[str]
    # Whether the traced arguments are just those that are given, in their order.
    is_plain: bool = False


class _Position(int):
    """Stands for an argument while Python binds it."""


class FlatCall(NamedTuple):
    """A call, with the leaves of its traced arguments as they were given and as arrays."""

    call: Call
    leaves: list[Any]
    arrays: list[Array]
    specs: list[Spec | None]
    structure: pytrees.Structure


def _as_tuple(one_or_many: Any) -> tuple[Any, ...]:
    return (one_or_many,) if isinstance(one_or_many, int | str) else tuple(one_or_many or ())


def _has_own_parameters(wrapper: Callable[..., Any]) -> bool:
    return inspect.isfunction(wrapper) and wrapper.__code__.co_argcount + wrapper.__code__.co_kwonlyargcount > 0


def _python_signature(function: Callable[..., Any]) -> inspect.Signature:
    """A wrapper stands for the function inside it only if it takes nothing but `*args` and `**kwargs`."""
    inner = function if inspect.ismethod(function) else inspect.unwrap(function, stop=_has_own_parameters)
    return inspect.signature(inner, follow_wrapped=not _has_own_parameters(inner))


class Parameters:
    def __init__(self, function: Callable[..., Any], signature: Any, static_argnums: Any, static_argnames: Any) -> None:
        try:
            self._python: inspect.Signature | None = _python_signature(function)
        except ValueError:
            self._python = None
        self._function = self._innermost = function
        while isinstance(innermost := inspect.unwrap(self._innermost), functools.partial):
            self._innermost = innermost.func
        self._innermost, self._defaults = innermost, getattr(innermost, "__defaults__", None)
        # What a call that does not fit is told of.
        self.shown: object = self._python
        declared = list(self._python.parameters.values()) if self._python else []
        self.positional = [p.name for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        kinds = {p.kind for p in declared}
        takes_more = self._python is None or inspect.Parameter.VAR_POSITIONAL in kinds
        self.static: set[int | str] = set()
        for number in _as_tuple(static_argnums):
            if (
                not isinstance(number, int)
                or number < -len(self.positional)
                or (number >= len(self.positional) and not takes_more)
                or (number < 0 and takes_more)
            ):
                raise ArgumentError(
                    f"static_argnums has {number!r}, and the positional parameters are {self.positional}",
                    "Count them from 0.",
                )
            self.static.add(number + len(self.positional) * (number < 0))
            self.static.update(self.positional[number:][:1])
        for name in _as_tuple(static_argnames):
            if self._python and name not in self._python.parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
                raise ArgumentError(
                    f"static_argnames has {name!r}, and the parameters are {[p.name for p in declared]}",
                    "Name one of those.",
                )
            self.static.update([name, *(i for i, each in enumerate(self.positional) if each == name)])
        self.entries = None if signature is None else _parse(signature)
        self._most_entries = None if takes_more else sum(i not in self.static for i in range(len(self.positional)))
        if self.entries is not None and self._most_entries is not None and len(self.entries) > self._most_entries:
            raise self._wrong_count(self._most_entries)

    @property
    def is_full(self) -> bool:
        """Whether the signature gives the type of every argument that a call must pass."""
        entries, declared = self.entries or [], self._python.parameters.values() if self._python else ()
        required = [p for p in declared if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return (
            self.entries is not None
            and all(spec and spec.dtype is not None for entry in entries for spec in entry.specs)
            and self.static.isdisjoint(range(len(entries)))
            and all(p.name in self.positional[: len(entries)] for p in required)
        )

    def _wrong_count(self, count: int) -> SignatureError:
        hint = "Give one entry for each positional argument that is not static; None takes all from the call."
        return SignatureError(f"the signature has {len(self.entries or ())} entries, for {count} arguments", hint)

    def _wrong_nesting(self, key: int | str, reason: object) -> SignatureError:
        hint = "Nest both alike. A None in the signature takes that part from the call."
        return SignatureError(f"argument {self.name(key)} is not nested as its signature is: {reason}", hint)

    def name(self, key: int | str) -> str:
        return key if isinstance(key, str) else self.positional[key] if key < len(self.positional) else f"arg{key}"

    def arrange(self, count: int, keywords: Sequence[str]) -> Arrangement:
        args, kwargs = tuple(map(_Position, range(count))), {k: _Position(i) for i, k in enumerate(keywords, count)}
        if self._python and (kwargs or count != len(self.positional)):
            args, kwargs = self._by_position(self._python, args, kwargs)
        arrangement = Arrangement({}, {}, [])
        keyed: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        for key, value in keyed:
            position = value if isinstance(value, _Position) else count + len(keywords) + len(arrangement.defaults)
            arrangement.defaults += [] if isinstance(value, _Position) else [value]
            (arrangement.static if key in self.static else arrangement.traced)[key] = int(position)
        positions = list(arrangement.traced.values())
        arrangement.is_plain = not (arrangement.static or arrangement.defaults) and positions == sorted(positions)
        return arrangement

    def sort(
        self, arrangement: Arrangement, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Sequence[Any], dict[int | str, Any]]:
        """The traced arguments, and the static ones."""
        given = (*args, *kwargs.values(), *map(self._default_of, arrangement.defaults))
        return [given[i] for i in arrangement.traced.values()], {k: given[i] for k, i in arrangement.static.items()}

    def _default_of(self, name: str) -> Any:
        """As it is now, since a function's defaults can be replaced."""
        defaults = getattr(self._innermost, "__defaults__", None)
        if defaults is not self._defaults or self._python is None:
            self._python, self._defaults = _python_signature(self._function), defaults
        return self._python.parameters[name].default

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        arrangement = self.arrange(len(args), list(kwargs))
        values, static = self.sort(arrangement, args, kwargs)
        return Call(dict(zip(arrangement.traced, values)), static).with_generators_static()

    def by_name(self, call: Call) -> dict[str, Any]:
        """A keyword that goes to `**kwargs` may have the name of another argument, so one that is taken gets a tail."""
        named: dict[str, Any] = {}
        for key, value in call.traced.items():
            name = self.name(key)
            while name in named:
                name += "_"
            named[name] = value
        return named

    def _by_position(self, python: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        try:
            bound = python.bind(*args, **kwargs)
        except TypeError as error:
            hint = "Call it as you would without jit."
            raise DTypeError(f"the call does not fit {self.shown}: {error}", hint) from None
        # A default that the signature describes is traced like any other argument. Others stay Python's.
        traced = [i for i in range(len(self.positional)) if i not in self.static][: len(self.entries or ())]
        for name in self.positional[: max(traced, default=-1) + 1]:
            bound.arguments.setdefault(name, name)
        return bound.args, bound.kwargs

    def flatten(self, call: Call) -> tuple[list[Any], list[Spec | None], pytrees.Structure]:
        """The traced leaves, each with its entry of the signature. A list under an entry is one array."""
        values = list(call.traced.values())
        if self.entries is None:
            leaves, structure = pytrees.flatten(values)
            return leaves, [None] * len(leaves), structure
        count = sum(isinstance(key, int) for key in call.traced)
        if count != len(self.entries):
            raise self._wrong_count(count)
        specs: list[Spec | None] = []
        for i, (key, (declared, nesting)) in enumerate(zip(call.traced, self.entries)):
            try:
                parts = [values[i]] if nesting.is_leaf() else nesting.flatten_up_to(values[i])
            except ValueError as error:
                raise self._wrong_nesting(key, error) from None
            for j, spec in enumerate(declared):
                if spec is not None and isinstance(parts[j], list | tuple):
                    parts[j] = as_array(parts[j])
                held = 1 if isinstance(parts[j], Array | np.ndarray) else len(pytrees.flatten(parts[j])[0])
                if spec is not None and not held:
                    raise self._wrong_nesting(key, f"{parts[j]!r} is no {spec}")
                specs += [spec] * held
            values[i] = nesting.unflatten(parts)
        leaves, structure = pytrees.flatten(values)
        return leaves, specs + [None] * (len(leaves) - len(specs)), structure


class Entry(NamedTuple):
    """The signature of one argument."""

    specs: list[Spec | None]
    nesting: pytrees.Structure


def _parse(signature: Any) -> list[Entry]:
    if not isinstance(signature, str | tuple | list):
        raise SignatureError(
            f"the signature is a {type(signature).__name__}", 'Give a tuple, as in ("f64[n]", "i64[]").'
        )
    entries = []
    for i, entry in enumerate(_as_tuple(signature)):
        texts, nesting = pytrees.flatten(entry, none_is_leaf=True)
        entry = nesting.unflatten(with_parts(text, f"list_{i}_{j}") for j, text in enumerate(texts))
        texts, nesting = pytrees.flatten(entry, none_is_leaf=True)
        if stray := [text for text in texts if text is not None and not isinstance(text, str)]:
            raise SignatureError(
                f"{stray[0]!r} is not a signature entry", 'Write a string, such as "f64[n, 3]", or None.'
            )
        entries.append(Entry([None if text is None else parse_spec(text) for text in texts], nesting))
    shapes = [spec.shape for entry in entries for spec in entry.specs if spec]
    solve(shapes, shapes)
    return entries
