"""`jit`: trace once, compile once, and call the compiled module."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfc.codegen.toolchain.target import Target, check_kind
from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.nodes import Tape
from tfc.frontend.core.rule_sets import current_rules
from tfc.frontend.core.static import KeyedByIdentity, importable_name, static_key
from tfc.frontend.core.trace import current_trace
from tfc.frontend.driver.arguments import as_argument, bind_arguments, not_an_array
from tfc.frontend.driver.compilation import Compilation, resolve_target
from tfc.frontend.driver.program import Program
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.calling import CompiledFunction, Runner
from tfc.frontend.jit.inlining import call_in_place
from tfc.frontend.jit.parameters import Call, FlatCall, Parameters
from tfc.frontend.jit.prepared import PreparedCall, Reusable
from tfc.frontend.jit.recording import RecordedCall
from tfc.frontend.jit.reuse import call_in_trace
from tfc.frontend.jit.specializations import Request, Specialization, TraceCache
from tfc.frontend.mutation import overlap
from tfc.frontend.python import helpers  # noqa: F401  It gives converted code its meaning.
from tfc.frontend.tracing.changes import require_unshared
from tfc.frontend.tracing.function import name_of
from tfc.ir.errors import AliasError, ArgumentError, DTypeError, EffectError, SignatureError
from tfc.ir.locks import new_lock
from tfc.ir.module import Function
from tfc.ir.signature import Spec
from tfc.ir.types import TensorType


@dataclass(frozen=True)
class Lowered:
    """A traced function, whose MLIR can be read at each stage of the compiler."""

    function: Function
    parameters: list[str]
    argument_names: list[str]
    target: Target
    traced: Specialization
    # How the traced arguments nest.
    nesting: pytrees.Structure

    @property
    def structure(self) -> pytrees.Structure:
        """How the results nest."""
        return self.traced.structure

    def text(self, stage: str = "stablehlo", *, locations: bool = False) -> str:
        """`stage` is "tfc", "ad", "stablehlo", "plan" or "iree". `locations` adds the source line of each op."""
        return Compilation({self.function.name: self.function}, self.target).text(stage, locations)


class Jitted(CompiledFunction, KeyedByIdentity):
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
        static = options["static_argnums"], options["static_argnames"]
        super().__init__(Parameters(function, options["signature"], *static))
        self.compile_count = 0
        self._caches: dict[Hashable, TraceCache] = {}
        self._shared_programs: dict[Hashable, dict[Hashable, dict[Hashable, Program]]] = {}
        self._lock = new_lock(reentrant=True)

    def __repr__(self) -> str:
        return f"<jitted {name_of(self.function)}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> Any:
        return importable_name(self) or (functools.partial(Jitted, **self.options), (self.function,))

    def _prepare(self, flat: FlatCall, leaves: list[Any]) -> Runner | Reusable:
        made = self._specialize(flat)
        if any(x._trace for x in made.captured):  # It closes over a variable.
            return self._recorded(made, flat)
        names = self._names(flat.call, flat.structure)
        bound = bind_arguments(made.program.entry_point(), flat.arrays, names, made.captured)
        return PreparedCall(bound, made, self.parameters.by_name(flat.call), leaves, flat.arrays, made.captured)

    def _on_traced(self, flat: FlatCall) -> Runner | Reusable:
        """Without values its Python is traced in place. With them it runs compiled, as one op of the derivative."""
        trace, records = current_trace(), [x._trace for x in flat.arrays if x._trace is not None]
        if (trace is not None and trace.is_staged) or (records and any(x._data is None for x in flat.arrays)):
            names, arguments = self._names(flat.call, flat.structure), self.parameters.by_name(flat.call)
            if trace is None:
                return lambda *_: call_in_place(self.function, flat, arguments, names)
            trace.note_inlined(self)
            return lambda *_: call_in_trace(trace, self, flat, arguments, names)
        tape = records[0] if records and isinstance(records[0], Tape) else None
        with tape.context.activate() if tape and tape.context.rules is not current_rules() else nullcontext():
            return self._recorded(self._specialize(flat), flat)

    def _recorded(self, made: Specialization, flat: FlatCall) -> Runner | Reusable:
        call = RecordedCall(made, list(self.parameters.by_name(flat.call)), flat.arrays)
        # What it closes over may be a value of this one derivative.
        return (lambda _, values: call.run(flat.arrays, values)) if any(x._trace for x in made.captured) else call

    def specialize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Specialization, list[Array]]:
        """The trace that serves this call, and the operands of its program."""
        flat = self._flatten(self.parameters.split(args, kwargs))
        made = self._specialize(flat)
        return made, flat.arrays + made.captured

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Program, list[Array], pytrees.Structure]:
        """For a caller that runs it itself: the program of this call, its operands, and how its results nest."""
        made, operands = self.specialize(args, kwargs)
        if made.changes:
            where = made.changes.written[0].where if made.changes.written else None
            raise EffectError(f"{name_of(self.function)} changes its arguments", "Change copies of them.", where)
        return made.program, operands, made.structure

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Trace for these arguments. With a signature that gives every dtype and size, they can be left out."""
        if not args and not kwargs and self.parameters.entries:
            return self._lower_signature()
        flat = self._flatten(self.parameters.split(args, kwargs))
        return self._lowered(self._specialize(flat), flat.call, flat.structure)

    def _lowered(self, made: Specialization, call: Call, structure: pytrees.Structure) -> Lowered:
        parameters = list(self.parameters.by_name(call))
        return Lowered(
            made.standalone(), parameters, self._names(call, structure), made.program.target, made, structure
        )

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
        return self._lowered(request.trace(types, {}, "its signature", None, Watch(self.function)), call, structure)

    def _flatten(self, call: Call) -> FlatCall:
        leaves, specs, structure = self.parameters.flatten(call)
        arrays: list[Array] = []
        try:
            for leaf, spec in zip(leaves, specs):
                arrays.append(as_argument(leaf, spec and spec.dtype))
        except DTypeError as error:
            raise not_an_array(self._names(call, structure)[len(arrays)], error) from None
        return FlatCall(call, leaves, arrays, specs, structure)

    def _names(self, call: Call, structure: pytrees.Structure) -> list[str]:
        return pytrees.leaf_names(list(self.parameters.by_name(call)), structure)

    def _request(
        self,
        call: Call,
        structure: pytrees.Structure,
        specs: list[Spec | None],
        weak: list[bool],
        leaves: list[Any],
    ) -> Request:
        def nest(arrays: list[Array]) -> dict[str, Any]:
            return dict(zip(self.parameters.by_name(call), structure.unflatten(arrays)))

        def run(arguments: dict[str, Any]) -> Any:
            return call.invoke(self.function, list(arguments.values()))

        def roots() -> list[Any]:
            """With the leaves left out, the containers still bring their classes, and what is not traced in them."""
            return [self.function, *call.static.values(), *pytrees.untraced(structure)]

        names, varying = self._names(call, structure), pytrees.varying_leaves(structure)
        name, tied = name_of(self.function), pytrees.tied_axes(structure)
        return Request(name, nest, run, roots, names, specs, weak, leaves, self._program, varying, tied)

    def _program(self, function: Function) -> Program:
        return Program(function, self.target, self.on_compile)

    @property
    def target(self) -> Target:
        return resolve_target(self.options["target"], self.options["arch"] or "host")

    def on_compile(self) -> None:
        self.compile_count += 1

    def _specialize(self, flat: FlatCall) -> Specialization:
        for x in flat.arrays:
            x._check_alive()
        types, weak = [x._type for x in flat.arrays], [x._is_weak for x in flat.arrays]
        nesting = flat.structure, pytrees.exact_keys(flat.structure), tuple(flat.call.traced)
        forms = tuple((type.dtype, type.rank) for type in types)
        kind = nesting, static_key(flat.call.static), current_rules(), forms, tuple(weak)
        with self._lock:
            reason = "new dtypes, ranks, nesting, static arguments or rules" if self._caches else "its first call"
            cache = self._caches.get(kind) or TraceCache(self.options["dynamic"], [t.shape for t in types], reason)
            if kind not in self._caches and pytrees.has_arbitrary_names(flat.structure):
                cache.programs = self._shared_programs.setdefault(current_rules(), {})
            request = self._request(flat.call, flat.structure, flat.specs, weak, flat.leaves)
            made = cache.specialize(request, types)
            self._caches[kind] = cache
            self._by_value = tuple(sorted({*self._by_value, *made.integers}))
        self._require_apart(made, flat)
        return made

    def _require_apart(self, made: Specialization, flat: FlatCall) -> None:
        """The compiled code would read such an argument as tracing has left it."""
        if made.watch.is_spent:
            stored = [probe for probe, _ in made.changes.stored]
            require_unshared(self.parameters.by_name(flat.call), {}, made.watch.changed + stored)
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
