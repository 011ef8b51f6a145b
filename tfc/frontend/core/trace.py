"""The function that is being traced, and what is known of its symbolic sizes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tfc.frontend.core import ranges
from tfc.frontend.core.journal import unrepeatable
from tfc.frontend.core.nodes import LazyGraph, recording
from tfc.frontend.core.notebook import Notebook
from tfc.ir import dims, ops
from tfc.ir.builder import Builder
from tfc.ir.contexts import holding
from tfc.ir.dims import Dim
from tfc.ir.errors import Error, LimitError, ShapeError, TracerError
from tfc.ir.module import Module, Value
from tfc.ir.relations import Relation, equal
from tfc.ir.source import SourceLine, user_line
from tfc.ir.types import TensorType

MAX_NESTING = 64
_NESTING_HINT = "Write a recursion as a loop: both sides of a tfc.cond are traced, so it never ends one."


@dataclass(eq=False)
class SizeScope:
    """The symbols of one `jit`, which the traces nested in it share."""

    # Sizes that a signature wrote. They never stretch in a broadcast.
    named: set[Dim] = field(default_factory=set)
    # For the other symbols, their values in the call that is being traced.
    example: dict[str, Dim] = field(default_factory=dict)
    # Those among them that are expected to differ at each call, such as the length of an ArrayList.
    varying: frozenset[str] = frozenset()
    # The values of the sizes that a signature wrote. They guide only choices of speed.
    hints: dict[str, Dim] = field(default_factory=dict)
    # Each tells, from the values of the symbols in a later call, whether such a choice has become far too slow.
    regrets: list[Callable[[dict[str, Dim]], bool]] = field(default_factory=list)
    # What Python has learnt from `example`. The trace is valid only where all of it holds.
    assumptions: list[Relation] = field(default_factory=list)
    # The symbols of sizes that depend on data.
    measured: set[str] = field(default_factory=set)
    # For those that count the steps of the loops that are being traced, their last values.
    limits: dict[str, Dim] = field(default_factory=dict)
    # Whether a write went by the order of an array in memory, so that the trace holds only for those of this call.
    uses_layouts: bool = False
    # Whether the trace holds only inside, or only outside, a derivative that is taken as the function runs.
    is_for_eager_derivative: bool | None = None
    # Whether users' rules may give something else than in an earlier trace, or than when a pass asks for them.
    rules_may_vary: bool = False
    # What is known of the jitted functions that were called in it, by function and arguments.
    callees: dict[Any, Any] = field(default_factory=dict)
    stem: str = "found"
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def new_symbol(self, meaning: str = "") -> Dim:
        name = f"{meaning}{self.stem}_{next(self._numbers)}"
        while name in self.example or dims.symbol(name) in self.named:
            name += "_"
        self.measured.add(name)
        return dims.symbol(name)


LAZY = LazyGraph(SizeScope())
_serials = itertools.count(1)


class Trace:
    """`is_staged` traces have no values. The others also compute each op at once."""

    def __init__(self, name: str, is_staged: bool, scope: SizeScope | None = None) -> None:
        unrepeatable()
        self.name = name
        self.serial = next(_serials)
        self.parent = current_trace()
        self.depth: int = self.parent.depth + 1 if self.parent else 1
        if self.depth > MAX_NESTING:
            raise LimitError(f"transforms, loops and branches nest more than {MAX_NESTING} deep", _NESTING_HINT)
        self.is_staged: bool = is_staged or (self.parent is not None and self.parent.is_staged)
        # Whether it is traced once for any number of runs within a call.
        self.is_body = is_staged and scope is None
        # Whether it is a block of a Python loop or branch. Whatever its tracing does lasts for the trace around it.
        self.is_block = False
        # The memories from outside such a block that have lost their values in it, each with the reason.
        self.invalidated: list[tuple[Any, Any]] = []
        # How many derivatives are being taken of it.
        self.order: int = self.parent.order if self.parent else 0
        # Only `jit` brings a scope of its own. Other Python runs again on each call.
        self.runs_once: bool = scope is not None or (self.parent is not None and self.parent.runs_once)
        # Any trace may meet a lazy tensor, while there is one. Otherwise its names start afresh, and so repeat.
        # They have another stem than the graph's, which names the sizes of a loop or a branch outside any trace.
        self.scope: SizeScope = scope or (current_scope() if self.parent or LAZY.leaves else SizeScope(stem="found_in"))
        self.builder: Any = Builder(Module(), name, public=True) if self.is_staged else Notebook(name)
        # Arrays from outside, by identity, with their values here. `captured` are those that became arguments.
        self.lifted: dict[int, tuple[Any, Value]] = {}
        self.captured: list[Any] = []
        # The identities of those among them that are masks which it has computed, at a threshold.
        self.borderline: set[int] = set()
        self.uses_symbols = False
        # A jitted function that was traced in place. Whatever holds it must be compiled.
        self.inlined: Any = None
        # By the identity of a mask, the mask and its true positions: `x[mask]` and `y[mask]` have one size.
        self.selections: dict[int, tuple[Any, Any]] = {}
        # By the value of each `x[mask]`, that array and that mask.
        self.selected: dict[Value, tuple[Any, Any]] = {}
        # The traced integers that have been used as sizes.
        self.measures: dict[Value, Dim] = {}
        # The memory from outside that has been written, with what it held before and the line of the first write.
        self.written: dict[Any, tuple[Any, SourceLine | None]] = {}
        # Whether their contents are among its results. If not, writing them is an error.
        self.is_claimed = False
        # NumPy arrays that should have received a traced value, by weak references, with the error if one lives on.
        self.abandoned: list[tuple[Any, Error]] = []
        # The scalars to which `+=` or its like was applied, with its line. Arrays without axes would have changed.
        self.augmented: dict[Value, SourceLine | None] = {}
        # For values that stand for Python integers, bounds on their magnitudes.
        self.magnitudes: dict[Value, int] = {}

    @contextmanager
    def active(self) -> Iterator[Trace]:
        token = _current.set(self)
        try:
            with recording(True):  # A `no_grad` around the trace acts on its results, not on its ops.
                yield self
        except RecursionError as error:
            raise LimitError(f"{self.name} nests its calls deeper than Python allows", _NESTING_HINT) from error
        finally:
            _current.reset(token)

    def is_within(self, other: Trace) -> bool:
        trace: Trace | None = self
        while trace is not None and trace is not other:
            trace = trace.parent
        return trace is not None

    def note_inlined(self, jitted: Any) -> None:
        trace: Trace | None = self
        while trace is not None:
            trace.inlined, trace = trace.inlined or jitted, trace.parent

    def emit(
        self, op: ops.Op, operands: list[Value], attributes: dict[str, Any], types: list[TensorType] | None = None
    ) -> list[Value]:
        """`types` are those of the results, if they are known."""
        self.builder.move_to(user_line())
        if self.is_staged:
            return self.builder.emit(op, operands, attributes)
        return self.builder.emit(op, operands, attributes, types)


_current: ContextVar[Trace | None] = ContextVar("current_trace", default=None)
current_trace = _current.get


def resumed(trace: Trace | None) -> AbstractContextManager[None]:
    """Back in a trace around the current one, or outside all."""
    return holding(_current, trace)


def is_in_eager_derivative() -> bool:
    trace = current_trace()
    while trace is not None and trace.is_staged:
        trace = trace.parent
    return trace is not None


def current_scope() -> SizeScope:
    return (current_trace() or LAZY).scope


def escaped(what: str, function: str) -> TracerError:
    hint = "Return it from the function, instead of keeping it in a global, an attribute or a list."
    return TracerError(f"{what} escaped from the trace of {function}", hint)


def symbolic_trace() -> Trace | LazyGraph:
    """The current trace, which is about to use a symbolic size."""
    trace = current_trace()
    if trace is None:
        return LAZY
    trace.uses_symbols = True
    return trace


def decided(relation: Relation) -> bool | None:
    return ranges.decide(relation, current_scope().limits)


def has_example(symbols: frozenset[str]) -> bool:
    """Whether Python can have the values of these symbols."""
    return symbols <= current_scope().example.keys()


def guard(relation: Relation, message: str, hint: str = "", error: type[Error] = ShapeError) -> None:
    """Prove `relation`, refute it with `error`, or have the compiled module check it."""
    verdict = relation.decide()
    if verdict is False:
        raise error(message, hint)
    if verdict is None and not decided(relation):
        failure = {"error": error.__name__, "message": message, "hint": hint}
        symbolic_trace().emit(ops.guard, [], {"holds": relation, **failure})


def _assume(relation: Relation) -> None:
    symbolic_trace().scope.assumptions.append(relation)
    guard(relation, f"this function was compiled for {relation}")


def _unknown(question: object, symbols: frozenset[str]) -> TracerError:
    if not symbols.isdisjoint(symbolic_trace().scope.measured):
        hint = "Write the step with array functions, which take such a size as it is."
        return TracerError(f"Python needs the value of {question}, which depends on the data or on a loop's step", hint)
    hint = "Give that axis a fixed size in the signature, or write the step with array functions, such as tfc.where."
    return TracerError(f"Python needs the value of {question}, which the signature leaves to run time", hint)


def holds(relation: Relation) -> bool:
    """Decide `relation` now. Without a signature, the trace is specialised to the answer for this call."""
    verdict = decided(relation)
    if verdict is None:
        verdict = relation.substitute(symbolic_trace().scope.example).decide()
        if verdict is None:
            raise _unknown(relation, relation.symbols)
        _assume(relation if verdict else relation.negated())
    return verdict


def expect(relation: Relation, message: str, hint: str, error: type[Error]) -> bool:
    """As `holds`, but where a signature leaves `relation` to run time, it is taken to hold, under a guard."""
    if relation.symbols <= symbolic_trace().scope.example.keys():
        return holds(relation)
    guard(relation, message, hint, error)
    return True


def specialize(size: Dim) -> int:
    if isinstance(size, int):
        return size
    value = dims.substitute(size, symbolic_trace().scope.example)
    if not isinstance(value, int):
        raise _unknown(size, size.symbols)
    _assume(equal(size, value))
    return value
