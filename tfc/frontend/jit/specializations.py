"""Which sizes of a jitted function are symbolic, and the traces that have been made for it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import Attempt
from tfc.frontend.core.bind import identity_of
from tfc.frontend.core.constants import Constants
from tfc.frontend.core.conversion import with_magnitude
from tfc.frontend.core.trace import SizeScope, Trace, is_in_eager_derivative
from tfc.frontend.driver.compile_log import CompileLog
from tfc.frontend.driver.program import Program
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.integers import Held, Integers, is_integer, stand_in, values_of_symbols
from tfc.frontend.jit.prepared import Outcome
from tfc.frontend.mutation.layouts import Pattern, from_pattern, pattern_of
from tfc.frontend.tracing.changes import Changes, TrackedArguments, with_outside
from tfc.frontend.tracing.function import TracedFunction, placeholder
from tfc.frontend.tracing.retrying import retrying
from tfc.ir import dims
from tfc.ir.builder import Builder, replay
from tfc.ir.dims import Shape
from tfc.ir.errors import AliasError
from tfc.ir.module import Function, Module, literal
from tfc.ir.relations import Relation
from tfc.ir.signature import Spec, check_form, match_arguments, solve
from tfc.ir.source import SourceLine
from tfc.ir.structure import function_key
from tfc.ir.types import INT64, TensorType


@dataclass
class Specialization(Outcome):
    """One trace. It serves the calls that fit `types` and meet its `assumptions`."""

    types: list[TensorType]
    assumptions: list[Relation]
    regrets: list[Callable[[dict[str, dims.Dim]], bool]]
    program: Program
    captured: list[Array]
    watch: Watch
    # The layout of each argument. That of an array with axes matters only if `uses_layouts`.
    patterns: Sequence[Pattern]
    uses_layouts: bool
    is_for_eager_derivative: bool | None
    # The positions of the scalar arguments that `+=` would have changed, if they had been arrays.
    augmented: dict[int, SourceLine | None]
    integers: Held
    constants: Constants

    def is_current(self) -> bool:
        return not self.watch.is_spent and self.watch.holds()

    def serves(self, shapes: Sequence[Shape], patterns: Sequence[Pattern], leaves: Sequence[Any]) -> bool:
        if any(a != b and (self.uses_layouts or not shape) for a, b, shape in zip(self.patterns, patterns, shapes)):
            return False
        if self.is_for_eager_derivative is not None and self.is_for_eager_derivative != is_in_eager_derivative():
            return False
        if (values := values_of_symbols(self.integers, leaves)) is None:
            return False
        sizes, unmet = solve([type.shape for type in self.types], shapes)
        sizes |= values
        is_valid = not unmet and all(relation.substitute(sizes).decide() for relation in self.assumptions)
        return is_valid and not any(is_too_slow(sizes) for is_too_slow in self.regrets)

    def standalone(self) -> Function:
        """The traced function, with the arrays that it captured as constants."""
        function = self.program.function
        with Builder(Module(), function.name, self.types, public=True) as builder:
            constants = [literal(array._concrete("a constant")) for array in self.captured]
            return builder.finish(replay(builder, function, builder.arguments + constants))


@dataclass
class Request:
    """A call, as far as tracing is concerned."""

    name: str
    # From flat arguments to those of the Python function, by name, and from those to its result.
    nest: Callable[[list[Any]], dict[str, Any]]
    run: Callable[[dict[str, Any]], Any]
    # The function, and the objects that reach it as they are.
    roots: Callable[[], list[Any]]
    names: list[str]
    specs: list[Spec | None]
    weak: list[bool]
    leaves: list[Any]
    make_program: Callable[[Function], Program]
    # The leaves whose sizes are symbolic from the first call on.
    varying: set[int]
    # As `pytrees.tied_axes` gives them.
    tied: dict[tuple[int, int], Hashable]
    integers: Integers = field(default_factory=Integers)
    # Whether its integers must be plain ones.
    is_exact: bool = False
    # The values of the signature's symbols in this call.
    hints: dict[str, dims.Dim] = field(default_factory=dict)

    @property
    def patterns(self) -> list[Pattern]:
        return list(map(pattern_of, self.leaves))

    def trace(
        self,
        types: list[TensorType],
        example: dict[str, dims.Dim],
        reason: str,
        earlier: Constants | None,
        watch: Watch,
    ) -> Specialization:
        """With symbolic sizes a failure is followed by a trace with plain ones, and only that unrolls loops."""
        log = CompileLog(reason)

        def attempt(current: Attempt) -> Specialization:
            current.may_restart = not watch.iterator
            current.outside_has_changed = lambda: bool(watch.changed or watch.grown_logs())
            current.may_unroll = not (example or self.has_symbolic_integers)
            return self._attempt(current, types, dict(example), log, Constants(earlier), watch)

        with log.stage("trace"):
            return retrying(self.roots()[0], self.integers.lessons, attempt, lambda: watch)

    @property
    def has_symbolic_integers(self) -> bool:
        return not self.is_exact and bool(self.integers.are_symbolic(self.leaves))

    def _attempt(
        self,
        attempt: Attempt,
        types: list[TensorType],
        example: dict[str, dims.Dim],
        log: CompileLog,
        constants: Constants,
        watch: Watch,
    ) -> Specialization:
        written = [size for spec in self.specs if spec for size in spec.shape]
        scope = SizeScope({*written, *map(dims.symbol, dims.symbols(written))}, example, hints=self.hints)
        scope.varying = dims.symbols(size for i in self.varying for size in types[i].shape)
        scope.rules_may_vary = constants.is_repeat or watch.may_vary
        held = self.integers.held(self.leaves, self.names, scope, self.is_exact)
        with watch.tracing(), constants.active():
            trace = Trace(self.name, is_staged=True, scope=scope)
            own = [placeholder(trace, type, is_weak=is_weak) for type, is_weak in zip(types, self.weak)]
            for i, (x, pattern, spec) in enumerate(zip(own, self.patterns, self.specs)):
                x._strides = from_pattern(pattern, x._type.shape)
                if spec and x._is_scalar and x.dtype == INT64:  # The caller may have passed a Python integer.
                    with_magnitude(x, 2**63)
                if not spec and i not in held and is_integer(self.leaves[i]):
                    attempt.integers[x._value] = i
            # No traced value `is True`.
            flags = {i: leaf for i, leaf in enumerate(self.leaves) if type(leaf) is bool and watch.compares_with_bools}
            with trace.active():
                given = {i: stand_in(each, self.leaves[i], own[i], self.names[i]) for i, each in held.items()} | flags
                call = _Call(self.run, self.nest([given.get(i, x) for i, x in enumerate(own)]), own, watch)
            traced = TracedFunction(trace, call.run)
        watch.is_spent |= bool(flags or call.changes.stored or attempt.is_spent)
        program = self.make_program(traced.function)
        program.log, log.unrolled = log, attempt.unrolled
        augmented = {
            i: trace.augmented[x._value] for i, x in enumerate(own) if x._is_scalar and x._value in trace.augmented
        }
        return Specialization(
            types=types,
            assumptions=scope.assumptions,
            regrets=scope.regrets,
            program=program,
            captured=traced.captured,
            structure=traced.structure.child(0),
            without_axes=traced.without_axes,
            changes=call.changes,
            changed_at=call.changed_at,
            watch=watch,
            patterns=self.patterns,
            uses_layouts=scope.uses_layouts,
            is_for_eager_derivative=scope.is_for_eager_derivative,
            augmented=augmented,
            integers=held,
            constants=constants,
        )


class _Call:
    def __init__(
        self, function: Callable[[dict[str, Any]], Any], arguments: dict[str, Any], own: list[Array], watch: Watch
    ) -> None:
        self._function, self._arguments, self._tracked, self._watch = (
            function,
            arguments,
            TrackedArguments(arguments, own),
            watch,
        )
        self.changes, self.changed_at = Changes(), list[int]()

    def run(self) -> tuple[Any, list[Array]]:
        """The result, and the new values that are not in it."""
        try:
            leaves, structure = pytrees.flatten(self._function(self._arguments))
            changes, values = self._tracked.collect(converts_numpy=True)
        finally:
            self._tracked.undo()
        (self.changes, values), further = with_outside(changes, values, self._watch), list[Array]()
        positions = {identity_of(x): i for i, x in enumerate(leaves) if isinstance(x, Array)}
        for x in values:
            if identity_of(x) not in positions:
                positions[identity_of(x)] = len(leaves) + len(further)
                further.append(x)
            self.changed_at.append(positions[identity_of(x)])
        return structure.unflatten(leaves), further


def _with_equal_sizes_tied(types: list[TensorType], example: dict[str, dims.Dim]) -> list[TensorType]:
    """One symbol for the same axis of all arguments that agree on it in the example."""
    values: dict[dims.Dim, dims.Dim] = {dims.symbol(name): value for name, value in example.items()}
    first: dict[tuple[int, dims.Dim], dims.Dim] = {}
    return [
        type.with_shape([first.setdefault((i, values[n]), n) if n in values else n for i, n in enumerate(type.shape)])
        for type in types
    ]


@dataclass
class TraceCache:
    """The traces of calls that differ only in their sizes."""

    dynamic: bool | str
    first_shapes: list[Shape]
    # Why no other cache served its first call.
    reason: str
    varying: set[tuple[int, int]] = field(default_factory=set)
    traces: list[Specialization] = field(default_factory=list)
    # By the types of the arguments, the constants of the last trace, and the programs by their structure.
    constants: dict[Hashable, Constants] = field(default_factory=dict)
    programs: dict[Hashable, dict[Hashable, Program]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.integers = Integers(self.dynamic)

    def specialize(self, request: Request, actual: list[TensorType]) -> Specialization:
        shapes, request.integers = [type.shape for type in actual], self.integers
        for name, spec, type in zip(request.names, request.specs, actual):
            if spec:
                check_form(name, spec, type)
        patterns = request.patterns
        found = next((trace for trace in self.traces if trace.serves(shapes, patterns, request.leaves)), None)
        if found and found.is_current():
            return found
        exact = [type.with_shape(spec.shape) if spec else type for spec, type in zip(request.specs, actual)]
        request.hints = match_arguments(request.names, exact, actual)
        general, example, varying = self._generalized(request, exact)
        reason = self._mismatch(request.names, actual) if self.traces else self.reason
        if found:
            reason, self.traces = found.watch.describe_change(), [trace for trace in self.traces if trace is not found]
        watch = Watch(*request.roots())
        try:
            made = self._trace_symbolic(request, general, example, reason, watch)
        except Exception:
            if not example and not request.has_symbolic_integers:
                raise
            # Results must not depend on the mode, and some Python works only with plain integers. A real
            # error comes again, with the numbers in it.
            watch.restore()
            request.is_exact = True
            made = self._trace(request, exact, {}, f"{reason}, and it cannot be traced with symbolic sizes", watch)
        self.varying = varying
        # A trace that captured a value of an outer `grad` is valid for this call alone.
        if all(array._trace is None for array in made.captured):
            self.traces.append(made)
        return made

    def _trace_symbolic(
        self, request: Request, types: list[TensorType], example: dict[str, dims.Dim], reason: str, watch: Watch
    ) -> Specialization:
        """A loop that swaps arrays can write to them only if it keeps their sizes, so equal ones may need one name."""
        try:
            return self._trace(request, types, example, reason, watch)
        except AliasError:
            tied = _with_equal_sizes_tied(types, example)
            if tied == types:
                raise
        watch.restore()
        kept = dims.symbols(size for type in tied for size in type.shape)
        return self._trace(request, tied, {name: example[name] for name in kept if name in example}, reason, watch)

    def _trace(
        self, request: Request, types: list[TensorType], example: dict[str, dims.Dim], reason: str, watch: Watch
    ) -> Specialization:
        """A trace that differs from an earlier one only in its hidden arguments shares that one's program."""
        made = request.trace(types, example, reason, self.constants.get(key := tuple(types)), watch)
        self.constants[key], programs = made.constants, self.programs.setdefault(key, {})
        if None in programs:  # Most functions are traced once, and never need the key.
            first = programs.pop(None)
            programs[function_key(first.function)] = first
        made.program = programs.setdefault(function_key(made.program.function) if programs else None, made.program)
        return made

    def _mismatch(self, names: list[str], actual: list[TensorType]) -> str:
        last = self.traces[-1]
        for name, old, new in zip(names, last.types, actual):
            if any(isinstance(a, int) and a != b for a, b in zip(old.shape, new.shape)):
                return f"{name} is {new}, and was {old}"
        if exact := [names[i] for i, held in last.integers.items() if isinstance(held, int)]:
            return f"the last trace holds only for one value of {', '.join(exact)}"
        if last.regrets and not last.assumptions:
            return "at these sizes an einsum has a much better path"
        return f"the last trace holds only for {', '.join(map(str, last.assumptions)) or 'other sizes'}"

    def _generalized(
        self, request: Request, exact: list[TensorType]
    ) -> tuple[list[TensorType], dict[str, dims.Dim], set[tuple[int, int]]]:
        taken = set(dims.symbols(size for type in exact for size in type.shape))
        types, varying = [], set(self.varying)
        example: dict[str, dims.Dim] = {}
        shared: dict[Hashable, dims.Dim] = {}
        for i, (type, first) in enumerate(zip(exact, self.first_shapes)):
            shape = list(type.shape)
            always = self.dynamic is True or i in request.varying
            for axis, size in enumerate(() if request.specs[i] or not (always or self.dynamic) else type.shape):
                label = request.tied.get((i, axis - type.rank), (i, axis, None)), size
                if label in shared:
                    shape[axis] = shared[label]
                elif always or size != first[axis] or (i, axis) in varying:
                    name = re.sub(r"\W+", "_", f"{request.names[i]}_{axis}", flags=re.ASCII).replace("__", "_")
                    while name in taken:
                        name += "_"
                    taken.add(name)
                    varying.add((i, axis))
                    example[name], shape[axis] = size, shared.setdefault(label, dims.symbol(name))
            types.append(type.with_shape(shape))
        return types, example, varying
