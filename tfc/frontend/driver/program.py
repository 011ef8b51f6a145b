"""A traced function that is compiled when it is first run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tfc.codegen.toolchain.target import Target
from tfc.frontend.core.rule_sets import RuleSet, active_rules, using
from tfc.frontend.driver.compilation import Compilation
from tfc.frontend.driver.compile_log import CompileLog
from tfc.ir import dims, ops
from tfc.ir.builder import Builder
from tfc.ir.locks import cached_property, new_lock
from tfc.ir.module import Function, Module, full
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.symbols import bound_in
from tfc.ir.types import Axes, TensorType, other_axes
from tfc.passes.ad.careful import Form
from tfc.passes.debugging.mode import checks_nan
from tfc.passes.debugging.observers import without_observers
from tfc.passes.regions import picked
from tfc.runtime.device import CPU, devices
from tfc.runtime.executable import EntryPoint, Executable
from tfc.runtime.gpu import Resident

Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray]]

_MAX_RUNNERS = 64
_type_of = operator.attrgetter("dtype", "shape")


def seed_types(request: ops.Op, callee: Function, wrt: Axes, of: Axes) -> list[TensorType]:
    """A size that depends on data is not known on entry, so such a seed takes any sizes, and is checked later."""
    inputs, bound = callee.input_types, bound_in(callee)
    seeds = picked(inputs, wrt) if request is ops.jvp else picked(callee.output_types, of)
    return [
        seed.with_shape(
            dims.symbol(f"seed_{len(inputs) + i}_axis_{axis}") if bound & dims.symbols([size]) else size
            for axis, size in enumerate(seed.shape)
        )
        for i, seed in enumerate(seeds)
    ]


def wrap_request(request: ops.Op, callee: Function, wrt: Axes, of: Axes) -> Function:
    """A function, in a module of its own, that does nothing but make this request."""
    inputs, outputs = callee.input_types, callee.output_types
    fixed = [inputs[i] for i in other_axes(len(inputs), wrt if request is ops.linear_transpose else ())]
    seeds = [inputs[i] for i in wrt] if request is ops.jvp else [outputs[i] for i in of]
    entering = seed_types(request, callee, wrt, of)
    with Builder(Module(), f"{callee.name}_{request.name}", fixed + entering, public=True) as builder:
        given, operands = builder.arguments[: len(fixed)], builder.arguments[len(fixed) :]
        if entering != seeds:
            remaining = iter(given)
            is_missing = [len(fixed) < len(inputs) and i in wrt for i in range(len(inputs))]
            ops.call(
                *(full(t, 0) if missing else next(remaining) for t, missing in zip(inputs, is_missing)),
                callee=without_observers(callee),
            )
            operands = [ops.reshape(x, shape=seed.shape) for x, seed in zip(operands, seeds)]
        return builder.finish(request(*given, *operands, callee=callee, wrt=wrt, of=of))


class Program:
    """Its derivatives are programs too.

    It is compiled in the quick form, and in another when a call first needs that. One that `is_part` of a
    larger derivative leaves this to the whole.
    """

    def __init__(
        self, function: Function, target: Target, on_compile: Callable[[], None] = lambda: None, is_part: bool = False
    ) -> None:
        self.function = function
        self.target = target
        self.on_compile = on_compile
        self.log = CompileLog()
        # Each program is one of a kind in the key of a function that calls it.
        self.key = self
        self._is_part = is_part
        self._entries: dict[Form, EntryPoint] = {}
        # By the form, and the types of the arguments.
        self._runners: dict[Hashable, Runner] = {}
        # Users' rules are traced in the compile, which may come after their context has been left.
        self._rules = active_rules()
        self._derived: dict[tuple[ops.Op, Axes, Axes, RuleSet | None, bool], Program] = {}
        self._lock = new_lock()

    @property
    def quiet(self) -> Program:
        """Without its prints and callbacks, for a derivative that computes it again."""
        return self._quiet_twin or self

    @cached_property
    def _quiet_twin(self) -> Program | None:
        if (function := without_observers(self.function)) is self.function:
            return None
        with using(self._rules):
            return Program(function, self.target, self.on_compile, self._is_part)

    def entry_point(self, form: Form = Form.QUICK) -> EntryPoint:
        with self._lock:
            if form not in self._entries:
                devices(self.target.kind)  # Without a device, the compile would be wasted.
                log = self.log if form is Form.QUICK else CompileLog(f"a derivative needs its {form.value} form")
                # The rest of a derivative may yet mask the NaN of a part.
                with_nan_check = checks_nan() and not self._is_part
                compilation = Compilation(
                    {"main": self.function},
                    self.target,
                    log=log,
                    form=form,
                    reuses_routines=True,
                    with_nan_check=with_nan_check,
                )
                with using(self._rules):
                    entry = self._load(compilation).functions["main"]
                self._entries[form] = entry
                if not self._is_part:
                    entry.after = lambda failure: self.entry_point(form.after(failure))
                if form is Form.QUICK:
                    self.on_compile()
            return self._entries[form]

    def _load(self, compilation: Compilation) -> Executable:
        return Executable(*compilation.binary(), compilation.bodies())

    def run(self, arrays: Sequence[np.ndarray], form: Form = Form.QUICK) -> list[np.ndarray]:
        if (runner := self._runners.get(key := (form, *map(_type_of, arrays)))) is None:
            if len(self._runners) >= _MAX_RUNNERS:
                self._runners.clear()
            runner = self._runners[key] = self.runner([TensorType(x.dtype, x.shape) for x in arrays], form)
        return runner(arrays)

    def runner(self, types: Sequence[TensorType], form: Form = Form.QUICK) -> Runner:
        """As `run`, for arrays of these types."""
        bound = self.entry_point(form).bind(types, [str(i) for i in range(len(types))])
        bound.expect_more_calls(types)
        if bound.device is CPU:
            return bound.__call__
        return lambda arrays: [x.queue.download(x) if type(x) is Resident else x for x in bound(arrays)]

    def derived(self, request: ops.Op, wrt: Axes, of: Axes | None = None, is_part: bool = False) -> Program:
        of = inexact_positions(self.function.output_types) if of is None else of
        with self._lock:
            if (key := (request, wrt, of, active_rules(), is_part)) not in self._derived:
                wrapper = wrap_request(request, self.function, wrt, of)
                self._derived[key] = Program(wrapper, self.target, self.on_compile, is_part)
                self._derived[key].log.reason = "a derivative of a jitted function, taken outside jit"
            return self._derived[key]
