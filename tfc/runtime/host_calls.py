"""Answers the calls that compiled code makes to the host: library ops, and the NumPy bodies of extension ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.errors import ArtifactError, Error
from tfc.ir.interface import HOST_MODULE, HostCall, library_attributes
from tfc.ir.interpreter import evaluate
from tfc.ir.ops.custom import HostFunction
from tfc.runtime.callbacks import Callbacks
from tfc.runtime.vm import Queue, iree

Answer = Callable[[list[np.ndarray]], list[np.ndarray]]


class HostCalls:
    def __init__(self, calls: Sequence[HostCall], bodies: Mapping[str, HostFunction]) -> None:
        self._calls, self._bodies = calls, bodies

    def modules(self, queue: Queue, callbacks: Callbacks) -> list[Any]:
        if not self._calls:
            return []
        module = iree().PyModuleInterface(HOST_MODULE, lambda _: None)
        for call in self._calls:
            convention = f"0{'r' * len(call.inputs) + 'I' * len(call.symbols) or 'v'}_{'r' * len(call.outputs) or 'v'}"
            callbacks.export(module, call.import_name, convention, self.entry(call, queue))
        return [module.create()]

    def entry(self, call: HostCall, queue: Queue) -> Callable[..., Any]:
        answer_for, view_type = lru_cache(256)(self._answerer(call)), iree().HalBufferView
        dtypes = [type.dtype for type in call.inputs]

        def entry(*arguments: Any) -> Any:
            try:
                arrays = queue.read([ref.deref(view_type) for ref in arguments[: len(dtypes)]], dtypes)
                views = [view.ref for view in queue.write(answer_for(*arguments[len(dtypes) :])(arrays))]
            except Error as error:
                error.place_at(call.where)
                raise
            return views[0] if len(views) == 1 else tuple(views) or None

        return entry

    def _answerer(self, call: HostCall) -> Callable[..., Answer]:
        """From the values of the call's symbols to the function of its operands."""
        op, body = ops.REGISTRY.get(call.function.removeprefix("tfc.")), self._bodies.get(call.function)
        if op is None and body is None:
            hint = "Pass its ExtensionOp to tfc.load, as in tfc.load(path, extensions=[op])."
            raise ArtifactError(f"the compiled code calls the NumPy body of {call.function}, which it lacks", hint)

        def answerer(*values: int) -> Answer:
            sizes = dict(zip(call.symbols, values))
            if body is not None:
                expected = [type.substitute(sizes) for type in call.outputs]
                return lambda arrays: body(arrays, call.parameters, expected)
            assert op is not None
            attributes = op.substitute(library_attributes(op, call.parameters), sizes)
            return lambda arrays: evaluate(op, arrays, attributes)

        return answerer
