"""`jit`: trace once, compile once, and call the compiled module."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfc.codegen.toolchain.target import Target, check_kind
from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.constants import Constants
from tfc.frontend.core.nodes import Tape
from tfc.frontend.core.rule_sets import active_rules, current_rules
from tfc.frontend.core.static import KeyedByIdentity, importable_name, static_key
from tfc.frontend.core.trace import current_trace
from tfc.frontend.driver.arguments import as_argument, bind_arguments, invoke, not_an_array
from tfc.frontend.driver.compilation import Compilation, resolve_target
from tfc.frontend.driver.program import Program
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.inlining import call_in_place
from tfc.frontend.jit.parameters import Call, FlatCall, Parameters
from tfc.frontend.jit.shortcut import Shortcut, likeness
from tfc.frontend.jit.specializations import Family, Request, Specialization
from tfc.frontend.mutation import overlap
from tfc.frontend.mutation.layouts import pattern_of
from tfc.frontend.tracing.changes import parts_of, require_unshared
from tfc.frontend.tracing.function import name_of
from tfc.ir import ops
from tfc.ir.errors import AliasError, ArgumentError, DTypeError, EffectError, SignatureError
from tfc.ir.locks import new_lock
from tfc.ir.module import Function
from tfc.ir.ops.calls import all_sizes
from tfc.ir.signature import Spec
from tfc.ir.types import TensorType
from tfc.runtime.device import CPU
from tfc.runtime.executable import BoundCall

# Checked calls that are remembered by their exact sizes.
_MAX_REMEMBERED = 1024


def _remember(calls: dict[Hashable, Any], key: Hashable, call: Any) -> None:
    if len(calls) >= _MAX_REMEMBERED:
        calls.clear()
    calls[key] = call


@dataclass(frozen=True)
class Lowered:
    """A traced function, whose MLIR can be read at each stage of the compiler."""

    function: Function
    parameters: list[str]
    argument_names: list[str]
    target: Target
    traced: Specialization

    @property
    def structure(self) -> pytrees.Structure:
        """How the results nest."""
        return self.traced.structure

    def text(self, stage: str = "stablehlo", *, locations: bool = False) -> str:
        """`stage` is "tfc", "ad", "stablehlo", "plan" or "iree". `locations` adds the source line of each op."""
        return Compilation({self.function.name: self.function}, self.target).text(stage, locations)


class Jitted(KeyedByIdentity):
    """What `jit` returns."""

    watched = ("function",)

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        if not callable(function):
            raise DTypeError(f"jit takes a function, not a {type(function).__name__}", "Give its options by name.")
        if not isinstance(options["dynamic"], bool) and options["dynamic"] != "auto":
            raise ArgumentError(f"dynamic is {options['dynamic']!r}", 'Use "auto", True or False.')
        check_kind(options["target"])
        if options["arch"] is not None:  # The default waits, since finding it opens the driver.
            resolve_target(options["target"], options["arch"])
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.options = options
        self.parameters = Parameters(
            function, options["signature"], options["static_argnums"], options["static_argnames"]
        )
        self.compile_count = 0
        self._families: dict[Hashable, Family] = {}
        self._remembered: dict[Hashable, tuple[Specialization, BoundCall]] = {}
        self._shortcuts: dict[Hashable, Shortcut] = {}
        self._lock = new_lock(reentrant=True)

    def __repr__(self) -> str:
        return f"<jitted {name_of(self.function)}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> Any:
        return importable_name(self) or (functools.partial(Jitted, **self.options), (self.function,))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or self.parameters.static or current_trace() is not None:
            return self._call(self._flatten(args, kwargs))
        # Most calls have no container, and are found without being flattened.
        shortcut = self._shortcuts.get((active_rules(), *map(likeness, args)))
        if shortcut is not None and shortcut.is_current():
            return shortcut.run(args, args)
        return self._call_by_leaves(args)

    def _call_by_leaves(self, args: tuple[Any, ...]) -> Any:
        leaves, structure = pytrees.flatten_known(args)
        is_flat = len(leaves) == len(args) and all(map(operator.is_, leaves, args))
        look = active_rules(), *map(likeness, leaves), *(() if is_flat else [structure])
        shortcut = self._shortcuts.get(look)
        if shortcut is not None and (not shortcut.keys or shortcut.keys == repr(structure)) and shortcut.is_current():
            return shortcut.run(leaves, args)
        flat = self._flatten(args, {})
        key, fits = self._key(flat), Shortcut.fits(leaves, flat.arrays)
        result = self._call(flat)
        made, bound = self._remembered.get(key, (None, None))
        if made and bound and bound.device is CPU and fits and not made.watch.is_spent:
            names = list(self._arguments(flat.call))
            if len(names) == len(args) or not made.changes:
                _remember(self._shortcuts, look, Shortcut(bound, leaves, flat.arrays, made, names, structure))
        return result

    def _call(self, flat: FlatCall) -> Any:
        trace, records = current_trace(), [x._trace for x in flat.arrays if x._trace is not None]
        if (trace is not None and trace.is_staged) or (records and any(x._data is None for x in flat.arrays)):
            if trace is not None:
                trace.note_inlined(self)
            return call_in_place(
                self.function, flat, self._arguments(flat.call), self._names(flat.call, flat.structure)
            )
        if records and isinstance(records[0], Tape) and records[0].context.rules is not current_rules():
            with records[0].context.activate():
                return self._call(flat)
        key = self._key(flat)
        if trace is not None or records:
            return self._call_and_record(self._specialize(flat, key), flat)
        if (prepared := self._remembered.get(key)) is None or not prepared[0].is_current():
            made = self._specialize(flat, key)
            if any(x._trace for x in made.captured):  # It closes over a variable.
                return self._call_and_record(made, flat)
            names = self._names(flat.call, flat.structure)
            prepared = made, bind_arguments(made.program.entry_point(), flat.arrays, names, made.captured)
            _remember(self._remembered, key, prepared)
        made, bound = prepared
        return made.finish(invoke(bound, flat.arrays + made.captured), lambda: self._arguments(flat.call))

    def _call_and_record(self, made: Specialization, flat: FlatCall) -> Any:
        operands = [x if x._trace else Array(np.array(x._data), device=x._device) for x in flat.arrays] + made.captured
        results = made.program.run([x._known("an argument") for x in operands])
        attributes = {"target": made.program, "sizes": all_sizes(results)}
        values = bind_many(ops.call_compiled, operands, attributes, lambda _: results)
        return made.finish(values, lambda: self._arguments(flat.call))

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Program, list[Array], pytrees.Structure]:
        """For a caller that runs it itself: the program of this call, its operands, and how its results nest."""
        flat = self._flatten(args, kwargs)
        made = self._specialize(flat, self._key(flat))
        if made.changes:
            where = made.changes.written[0].where if made.changes.written else None
            raise EffectError(f"{name_of(self.function)} changes its arguments", "Change copies of them.", where)
        return made.program, flat.arrays + made.captured, made.structure

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Trace for these arguments. With a signature that gives every dtype and size, they can be left out."""
        if not args and not kwargs and self.parameters.entries:
            return self._lower_signature()
        flat = self._flatten(args, kwargs)
        return self._lowered(self._specialize(flat, self._key(flat)), flat.call, flat.structure)

    def _lowered(self, made: Specialization, call: Call, structure: pytrees.Structure) -> Lowered:
        parameters = [self.parameters.name(key) for key in call.traced]
        return Lowered(made.standalone(), parameters, self._names(call, structure), made.program.target, made)

    def _lower_signature(self) -> Lowered:
        entries = self.parameters.entries or []
        specs = [spec for entry in entries for spec in entry.specs]
        types = [TensorType(spec.dtype, spec.shape) for spec in specs if spec and spec.dtype is not None]
        if not self.parameters.is_full:
            hint = 'Give every argument a dtype and sizes, as in "f64[n, 3]", and none that is static.'
            raise SignatureError(f"the signature of {name_of(self.function)} is not full", hint)
        call = self.parameters.split(tuple(entry.nesting.unflatten(map(str, entry.specs)) for entry in entries), {})
        structure = pytrees.flatten(list(call.traced.values()))[1]
        request = self._request(call, structure, specs, [False] * len(specs), [None] * len(specs))
        return self._lowered(
            request.trace(types, {}, "its signature", Constants(), Watch(self.function)), call, structure
        )

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> FlatCall:
        call = self.parameters.split(args, kwargs)
        leaves, specs, structure = self.parameters.flatten(call)
        arrays: list[Array] = []
        try:
            for leaf, spec in zip(leaves, specs):
                arrays.append(as_argument(leaf, spec and spec.dtype))
        except DTypeError as error:
            raise not_an_array(self._names(call, structure)[len(arrays)], error) from None
        return FlatCall(call, leaves, arrays, specs, structure)

    def _key(self, flat: FlatCall) -> tuple[Hashable, Hashable]:
        """What picks the family, and the exact types."""
        static = static_key(flat.call.static) if flat.call.static else None
        family = flat.structure, pytrees.exact_keys(flat.structure), tuple(flat.call.traced), static, current_rules()
        return family, tuple(
            (x._type, x._is_weak, x._device, pattern_of(leaf)) for x, leaf in zip(flat.arrays, flat.leaves)
        )

    def _arguments(self, call: Call) -> dict[str, Any]:
        return {self.parameters.name(key): value for key, value in call.traced.items()}

    def _names(self, call: Call, structure: pytrees.Structure) -> list[str]:
        return pytrees.leaf_names([self.parameters.name(key) for key in call.traced], structure)

    def _request(
        self,
        call: Call,
        structure: pytrees.Structure,
        specs: list[Spec | None],
        weak: list[bool],
        leaves: list[Any],
    ) -> Request:
        def nest(arrays: list[Array]) -> dict[str, Any]:
            return dict(zip(self._arguments(call), structure.unflatten(arrays)))

        def run(arguments: dict[str, Any]) -> Any:
            return call.invoke(self.function, list(arguments.values()))

        def roots() -> list[Any]:
            """With the leaves left out, the containers still bring their classes, and what is not traced in them."""
            parts = list(parts_of(structure.unflatten([None] * structure.num_leaves)))
            kept = (part if children is None else (type(part), *children) for _, part, children in parts)
            return [self.function, *call.static.values(), *kept]

        names = self._names(call, structure)
        return Request(name_of(self.function), nest, run, roots, names, specs, weak, leaves, self._program)

    def _program(self, function: Function) -> Program:
        return Program(function, self.target, self.on_compile)

    @property
    def target(self) -> Target:
        return resolve_target(self.options["target"], self.options["arch"])

    def on_compile(self) -> None:
        self.compile_count += 1

    def _specialize(self, flat: FlatCall, key: tuple[Hashable, Hashable]) -> Specialization:
        for x in flat.arrays:
            x._check_alive()
        types, weak = [x._type for x in flat.arrays], [x._is_weak for x in flat.arrays]
        kind = key[0], tuple((type.dtype, type.rank) for type in types), tuple(weak)
        with self._lock:
            reason = "new dtypes, ranks, nesting, static arguments or rules" if self._families else "its first call"
            family = self._families.get(kind) or Family(self.options["dynamic"], [t.shape for t in types], reason)
            request = self._request(flat.call, flat.structure, flat.specs, weak, flat.leaves)
            made = family.specialize(request, types)
            self._families[kind] = family
        self._require_apart(made, flat)
        return made

    def _require_apart(self, made: Specialization, flat: FlatCall) -> None:
        """The compiled code would read such an argument as tracing has left it."""
        if made.watch.is_spent:
            stored = [probe for probe, _ in made.changes.stored]
            require_unshared(self._arguments(flat.call), {}, made.watch.changed + stored)
        for probe in made.watch.changed:
            if isinstance(probe.array, np.ndarray) and (found := overlap.finder([probe.array, *flat.leaves])(0)):
                made.watch.restore(only_arrays=True)
                name = self._names(flat.call, flat.structure)[found - 1]
                raise AliasError(
                    f"{name_of(self.function)} changes {probe.name}, which shares memory with {name}", "Pass a copy."
                )


def jit(
    fn: Callable[..., Any] | None = None,
    *,
    signature: Any = None,
    dynamic: bool | str = "auto",
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    target: str = "cpu",
    arch: str | None = None,
) -> Any:
    """Compile `fn`. Use it as a function, or as a decorator with or without options.

    `signature` has an entry such as "f64[n, 3]" for each positional argument that is not static. For the sizes
    that it leaves open, `dynamic="auto"` makes symbolic those that change between calls, True all, False none.
    `target` is "cpu", "vulkan" or "cuda", and `arch` one of its architectures, by default this machine's.
    """
    options = {
        "signature": signature,
        "dynamic": dynamic,
        "static_argnums": static_argnums,
        "static_argnames": static_argnames,
    }
    decorate: Any = functools.partial(Jitted, **options, target=target, arch=arch)
    return decorate if fn is None else decorate(fn)
