"""Writing a recipe from a call on stand-ins: its guards, its record on a tape or in a trace, and its result."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Variable
from tfc.frontend.core.bind import COMPARISONS
from tfc.frontend.core.journal import Computed, Journal
from tfc.frontend.core.nodes import Output
from tfc.frontend.mutation.memory import Place
from tfc.frontend.mutation.steps import Step
from tfc.frontend.recipes.data import DataWriter
from tfc.frontend.recipes.source import Recipe, Source, require
from tfc.ir.structure import attributes_key


def write_recipe(
    journal: Journal, operands: dict[str, Any], args: tuple[Any, ...], result: Any, in_trace: bool
) -> Recipe:
    """With `in_trace`, the variables among the stand-ins are tracers in a call."""
    require(type(result) in (Array, Variable) and not result._is_weak and result._host is not None)
    # A mask that lies on its threshold becomes part of the trace, and only the data tells.
    require(not in_trace or not any(isinstance(e, Computed) and e.op in COMPARISONS for e in journal.entries))
    writer = _Writer(journal, operands, in_trace)
    writer.write(args, result)
    return writer.source.recipe()


class _Writer:
    def __init__(self, journal: Journal, operands: dict[str, Any], in_trace: bool) -> None:
        self.source, self._journal, self._in_trace = Source(), journal, in_trace
        self._operands = {self.source.assign(path): x for path, x in operands.items()}
        self._arrays = {name: x for name, x in self._operands.items() if isinstance(x, Array)}
        self._recorded = [name for name, x in self._arrays.items() if x._trace is not None]
        self._values = {id(self._arrays[name]._value): f"{name}._value" for name in self._recorded}
        # The operands of which views were taken, by their memories.
        self._viewed = {x._place.memory: name for name, x in self._arrays.items() if x._place is not None}

    def write(self, args: tuple[Any, ...], result: Array) -> None:
        born = self._guard()
        self._data = DataWriter(self.source, self._journal, self._operands)
        for memory, name in self._viewed.items():
            if memory.is_reshaped:
                self.source.line(f"({name}._place or place_of({name})).memory.is_reshaped = True")
        if same := [name for name, x in self._arrays.items() if x is result]:
            self.source.line(f"return {same[0]}")
            return
        self._new_array(result, born)
        if result._place is not None:
            self._place(result._place, args, is_tracer=self._in_trace and result._trace is not None)
        self.source.line("return x")

    def _guard(self) -> str:
        """What the looks do not show. Gives the serial of the trace."""
        recorded = self._recorded
        if self._in_trace:
            misses = [f"{name}._trace is not trace" for name in recorded] + ["trace.is_staged", "trace.borderline"]
        elif recorded:
            misses = ["trace is not None", *(f"{name}._trace is not {recorded[0]}._trace" for name in recorded[1:])]
        else:
            misses = ["trace is not None and (trace.is_staged or trace.borderline)"]
        misses += [f"{name}._place is not None and {name}._place.is_flat" for name in self._viewed.values()]
        self.source.line("trace = current_trace()", f"if {' or '.join(misses)}: return None")
        return "trace.serial" if self._in_trace else "0" if recorded else "0 if trace is None else trace.serial"

    def _new_array(self, result: Array, born: str) -> None:
        constant, host, value, kind, owner = (
            self.source.constant,
            self._data.name(result._host),
            "None",
            "Array",
            "None",
        )
        if result._trace is not None:
            for node in self._nodes_behind(result._value):
                self._record(node)
            value, owner = self._values[id(result._value)], f"{self._recorded[0]}._trace"
            kind = "Tracer" if self._in_trace else "Variable"
        self.source.line(
            f"x = new_object({kind})",
            f"x._host = {host}; x._value = {value}; x._trace = {owner}; x._type = {constant(result._type)}",
            f"x._device = {constant(result._device)}; x._strides = {constant(result._strides)}; x._born = {born}",
            "x._is_weak = False; x._resident = x._place = None",
        )

    def _nodes_behind(self, output: Output) -> list[Output]:
        found, pending = dict[int, Output](), [output]
        while pending:
            if id(each := pending.pop()) not in self._values and id(each) not in found:
                found[id(each)] = each
                pending += [x for x in each.node.operands if isinstance(x, Output)]
        if found and self._in_trace:
            self.source.line("where = user_line()")
        return sorted(found.values(), key=lambda each: each.node.serial)

    def _record(self, output: Output) -> None:
        source, node = self.source, output.node
        assert node.op is not None
        op, attributes, types = map(source.constant, (node.op, node.attributes, node.types))
        operands = "".join(f"{self._value(x)}{'.number' * self._in_trace}, " for x in node.operands)
        if self._in_trace:
            key = source.constant(attributes_key(node.op, node.attributes))
            made = f"trace.builder.add({op}, ({operands}), {attributes}, {key}, {types}, where)[0]"
        else:
            made = f"new_tuple(Output, (Node({op}, ({operands}), {attributes}, {types}), 0, {types}[0]))"
        self._values[id(output)] = source.assign(made)

    def _value(self, operand: Output | np.ndarray) -> str:
        if isinstance(operand, Output):
            return self._values[id(operand)]
        data, device = self._data.name(operand), self._journal.devices[id(operand)]
        return f"value_in(trace, Array({data}, device={self.source.constant(device)}))" if self._in_trace else data

    def _place(self, place: Place, args: tuple[Any, ...], is_tracer: bool) -> None:
        """The result is a view of an operand, or the copy that a reshape of one had to make."""
        source, is_view = self.source, place.memory in self._viewed
        require(all(type(step) is Step and not step.indices for step in place.steps))
        require(not place.is_flat and not place.is_root)
        require(is_view or (len(self._arrays) == len(self._viewed) == 1 and place.memory.is_reshaped))
        name = self._viewed[place.memory] if is_view else next(iter(self._arrays))
        source.line(f"place = {name}._place or place_of({name})")
        if is_view:
            source.line("memory = place.memory")
            steps, is_read_only = f"place.steps + {source.constant(place.steps)}", "place.is_read_only"
        else:
            require(not place.steps)
            source.line("memory = Memory(x); memory.is_reshaped = True")
            steps, is_read_only = "()", "False"
            for original, _, link in (doubt for doubt in self._journal.doubts if doubt[1] is place.memory):
                require(original in self._viewed)
                source.line(f"place.memory.doubt(memory, {source.constant(link)})")
        if place.origin is not None:
            require(len(args) == 2 and place.origin[0] is self._arrays[name]._place and place.origin[1] is args[1])
        fields = (
            *("memory", steps, "True" if place.is_read_only else is_read_only, "trace" if is_tracer else "None"),
            "place.is_recording" if place.is_recording else "False",
            *("(place, args[1])" if place.origin else "None", "False", "False"),
        )
        assert len(fields) == len(Place._fields)
        source.line(f"memory.add(x, new_tuple(Place, ({', '.join(fields)})))")
