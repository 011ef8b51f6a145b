"""Tracing a Python function into a function of the dialect, and calling that or requesting its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array, Tracer
from tfc.frontend.core.bind import bind_many, value_in
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.lru import BoundedCache, CacheLimits
from tfc.frontend.core.notebook import Notebook
from tfc.frontend.core.rule_sets import active_rules, using
from tfc.frontend.core.trace import Trace
from tfc.frontend.driver.program import Program, wrap_request
from tfc.frontend.mutation.lost_writes import require_none_alive
from tfc.frontend.mutation.results import arrays_without_axes, keep_mutable
from tfc.frontend.tracing.caught_errors import raising_swallowed
from tfc.ir import ops
from tfc.ir.builder import copy_function
from tfc.ir.errors import CarefulFormNeeded, DTypeError, EffectError, TracerError
from tfc.ir.interpreter import Plan
from tfc.ir.locks import cached_property
from tfc.ir.module import Function, Module
from tfc.ir.ops.custom import Rules
from tfc.ir.symbols import used_in
from tfc.ir.types import Axes, TensorType
from tfc.passes.ad.careful import Form
from tfc.passes.debugging.mode import checks_nan
from tfc.passes.debugging.observers import without_observers
from tfc.passes.pipeline import for_interpreting, run_passes
from tfc.runtime.device import Device

_plans = BoundedCache[Plan](CacheLimits(32, 1))
_derivatives = BoundedCache["EagerFunction"](CacheLimits(32, 1))


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", None) or getattr(getattr(function, "func", None), "__name__", "")
    return name if name.isidentifier() else "function"


def placeholder(
    trace: Trace, type: TensorType, data: np.ndarray | None = None, is_weak: bool = False, device: Device | None = None
) -> Array:
    x = Tracer(data, trace.builder.add_argument(type), trace, is_weak, device)
    x._born = trace.serial
    return x


@contextmanager
def leaving_nothing(trace: Trace) -> Iterator[None]:
    """No array from outside keeps a value of the trace. Its transform writes the results back, if it can."""
    try:
        with trace.active(), raising_swallowed():
            yield
    except ValueError as error:
        # NumPy words the failure of `array[i] = traced` as its own.
        if isinstance(error.__cause__, TracerError):
            raise error.__cause__ from None
        raise
    finally:
        for memory, (contents, _) in trace.written.items():
            memory.restore(contents)
    for _, where in () if trace.is_claimed else trace.written.values():
        raise EffectError(f"{trace.name} cannot change an array from outside it", "Return the new value.", where)
    require_none_alive(trace)


class TracedFunction:
    """A traced function. Its arguments are the placeholders of its trace, and then the arrays that it captured."""

    def __init__(self, trace: Trace, run: Callable[[], Any]) -> None:
        with leaving_nothing(trace):
            leaves, self.structure = pytrees.flatten(run())
            try:
                self.outputs = [as_array(leaf)._snapshot() for leaf in leaves]
            except DTypeError as error:
                hint = "Return arrays and numbers, in tuples, lists, dicts or dataclasses."
                raise DTypeError(f"{trace.name} returned something that is no array: {error.message}", hint) from None
            self._made: Function | Notebook = trace.builder.finish([value_in(trace, output) for output in self.outputs])
            self.without_axes = arrays_without_axes(leaves)
            del leaves
        self.captured: list[Array] = trace.captured
        self.trace = trace
        is_staged_outside = trace.parent is not None and trace.parent.is_staged
        self.uses_symbols = trace.uses_symbols and (is_staged_outside or bool(used_in(self.function)))
        self._answers: dict[tuple[ops.Op, Axes, Axes], EagerFunction] = {}

    @cached_property
    def function(self) -> Function:
        return self._made.function() if isinstance(self._made, Notebook) else self._made

    @property
    def output_types(self) -> list[TensorType]:
        return self._made.output_types

    @property
    def own_inputs(self) -> list[TensorType]:
        types = self._made.input_types
        return types[: len(types) - len(self.captured)]

    def nest(self, results: list[Array]) -> Any:
        return self.structure.unflatten(keep_mutable(results, self.without_axes))

    def computed(self, arrays: list[np.ndarray]) -> list[Any]:
        """What a trace that is not staged has computed on the way."""
        results: list[Any] = [output._data for output in self.outputs]
        if checks_nan() and any(x is not None and np.isnan(x).any() for x in results):
            EagerFunction(without_observers(self.function)).run(arrays)  # It raises if an op made the NaN.
        return results

    def call(self, arguments: Sequence[Array]) -> list[Array]:
        """The results, for the arguments that were traced, in the trace outside this one."""
        operands = [*arguments, *self.captured]
        return bind_many(ops.call, operands, {"callee": self._callee(operands)}, self.computed, self.uses_symbols)

    def _callee(self, operands: Sequence[Array]) -> Function | Notebook:
        """An op that nothing records needs only the types of its callee."""
        return self.function if self.uses_symbols or any(x._trace for x in operands) else self._made

    def request(
        self, op: ops.Op, arguments: Sequence[Array], seeds: Sequence[Array], wrt: Axes, of: Axes
    ) -> list[Array]:
        def evaluate(arrays: list[np.ndarray]) -> list[np.ndarray]:
            if (op, wrt, of) not in self._answers:
                self._answers[op, wrt, of] = self._answer(op, wrt, of)
            return self._answers[op, wrt, of].run(arrays)

        operands = [*arguments, *self.captured, *seeds]
        attributes = {"callee": self._callee(operands), "wrt": wrt, "of": of}
        return bind_many(op, operands, attributes, evaluate, self.uses_symbols)

    def _answer(self, op: ops.Op, wrt: Axes, of: Axes) -> EagerFunction:
        def make() -> EagerFunction:
            return EagerFunction(wrap_request(op, self.function, wrt, of))

        key = self._made.key() if isinstance(self._made, Notebook) else None
        return make() if key is None else _derivatives.get((key, op, wrt, of, active_rules(), checks_nan()), make)


def jitted_calls(function: Function) -> list[Program]:
    return [each for each in function.module.objects if isinstance(each, Program)]


class EagerFunction:
    """A derivative, a batch or a loop outside `jit`: the same passes make it, and the interpreter runs it."""

    def __init__(self, request: Function) -> None:
        self._request, self._rules = request, active_rules()
        quick, jitted = self._prepared(Form.QUICK)
        self._plans = {Form.QUICK: quick}
        # The other forms must see the whole derivative. A jitted part never runs in NumPy, so they are then compiled.
        self._whole = Program(request, jitted[0].target) if jitted else None

    def _prepared(self, form: Form) -> tuple[Plan, list[Program]]:
        """The passes take far longer than a run. A function's text shows all of it, unless it has Python's objects."""
        function = copy_function(self._request, Module(), public=True)

        def plan() -> Plan:
            with using(self._rules):
                run_passes(function.module, for_interpreting(form))
            return Plan(function)

        objects = list(function.module.objects)
        if not all(isinstance(each, Rules) and each.are_fixed for each in objects):
            return plan(), jitted_calls(function)
        keys = tuple(each.key for each in objects), self._rules if objects else None
        return _plans.get((form, checks_nan(), function.module.text(locations=True), keys), plan), []

    def run(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        form = Form.QUICK
        while True:
            try:
                return self._plans[form](arrays)
            except CarefulFormNeeded as failure:
                form = form.after(failure)
            if self._whole:
                return self._whole.run(arrays, form)
            if form not in self._plans:
                self._plans[form] = self._prepared(form)[0]
