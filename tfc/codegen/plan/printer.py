"""Groups and plans as text, for people and for lit tests."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence

from tfc.codegen.graph.graph import Graph
from tfc.codegen.graph.nodes import Given, Node
from tfc.codegen.graph.printer import Names, format_action, format_graph, format_loop, format_op, indented
from tfc.codegen.plan.fusion import Groups
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.memory import Plan
from tfc.codegen.plan.nest import Apply, Literal, Load, Nest, Position, Within
from tfc.codegen.plan.phases import Block, Exit, Function, Invoke, Loop, LoopKernel, Phase, Resume, Switch
from tfc.ir.types import DTYPE_NAMES


def format_groups(groups: Groups) -> str:
    """A line for each stored value, and below it all that is fused into it."""

    def define(graph: Graph, node: Node, names: Names) -> str | None:
        own, inner = groups.inner.get(graph, groups), dict[Node, str]()
        pending, lines = [node], list[str]()
        while pending and node in own.stored:
            fused = [x for x in pending[-1].operands if not (x in own.stored or isinstance(x.op, Given) or x in inner)]
            if fused:
                pending += fused[:1]
                continue
            text = format_op(last := pending.pop(), ", ".join(inner.get(x) or names[x] for x in last.operands))
            inner[last] = f"t{len(inner)}"
            lines.append(f"{inner[last]} = {text}" if pending else text)
        return "\n".join([*lines[-1:], *(f"  where {line}" for line in reversed(lines[:-1]))])

    return format_graph(groups.graph, define)


def format_plan(plan: Plan, with_memory: bool = True) -> str:
    printer = _Printer(plan, with_memory)
    return "".join(f"{line}\n" for function in plan.schedule.functions for line in printer.function(function))


def _times(stride: object, counter: str) -> str:
    return counter if stride == 1 else f"({stride})*{counter}" if " " in str(stride) else f"{stride}*{counter}"


def _format_address(address: Affine) -> str:
    terms = [_times(stride, f"i{loop}") for loop, stride in enumerate(address.strides) if stride != 0]
    return " + ".join(terms + [str(address.offset)] * (address.offset != 0 or not terms))


class _Printer:
    def __init__(self, plan: Plan, with_memory: bool) -> None:
        self._allocations = plan.allocations if with_memory else {}
        self._names, self._numbers, self._written = Names(), itertools.count(), set[Buffer]()

    def _typed(self, buffers: Iterable[Buffer]) -> str:
        return ", ".join(f"{self._names[b]}: {DTYPE_NAMES[b.dtype]}[{b.size}]" for b in buffers)

    def function(self, function: Function) -> Iterator[str]:
        arguments = ", ".join(f"{self._names[b]}: {type}" for b, type in zip(function.arguments, function.inputs))
        yield f"func @{function.name}({arguments}) -> ({', '.join(map(str, function.outputs))})"
        used = dict.fromkeys(buffer for phase in function.body.walk() for buffer in phase.buffers)
        yield from (f"  constant {self._typed([buffer])}" for buffer in used if buffer.constant is not None)
        yield from self._exit(Exit(function.body, (), function.results), "return")

    def _exit(self, exit: Exit, verb: str = "yield") -> Iterator[str]:
        written = set(self._written)
        yield from self._block(exit.block)
        self._written = written
        yield f"  {verb} {self._names.of(exit.buffers)}"

    def _block(self, block: Block) -> Iterator[str]:
        return indented(line for phase in block.phases for line in self._phase(phase))

    def _phase(self, phase: Phase) -> Iterator[str]:
        names, allocation = self._names, self._allocations.get(phase)
        yield from map(format_action, phase.guards)
        yield from (f"grow {names[old]} to {self._typed([new])}" for old, new in phase.growths)
        if allocation:
            yield from (f"allocate {self._typed([buffer])}" for buffer in allocation.alone)
            yield from (f"lodge {self._typed([x])} in {names[host]}" for x, host in allocation.lodgers.items())
            for slots in allocation.workspaces:
                yield from ("workspace", *(f"  slot {i}  {self._typed(slot)}" for i, slot in enumerate(slots)))
        for wave in allocation.waves if allocation else [[launch] for launch in phase.launches]:
            lines = (line for launch in wave for line in self._launch(launch))
            yield from ("concurrently", *indented(lines)) if wave[1:] else lines
        for action, scalars in phase.reads:
            yield f"{'check status' if isinstance(action, list) else format_action(action)}  reads {names.of(scalars)}"
        match phase.then:
            case Switch(choice, exits, _, results, is_by_work):
                yield f"switch {'by the work of a step' if is_by_work else choice}  gives {names.of(results)}"
                for label, exit in zip(("little", "much") if is_by_work else range(len(exits)), exits):
                    yield from (f"case {label}", *self._exit(exit))
            case Loop() as loop:
                yield from self._loop(loop)
            case Resume(left=left):
                yield f"launch it again while {left} < 0"
            case Invoke(callee, _, passed, results):
                name = f"@{callee.name}" if isinstance(callee, Function) else f"host {callee.function}"
                yield f"call {name}({names.of(passed)})  gives {names.of(results)}"
        self._written.update(phase.then.results if phase.then else ())

    def _loop(self, loop: Loop) -> Iterator[str]:
        self._written.update(loop.carried)
        carried = ", ".join(f"{self._names[x]} = {self._names[first]}" for x, first in zip(loop.carried, loop.initial))
        yield f"{format_loop(loop)}  carries {carried}  gives {self._names.of(loop.results)}"
        yield from self._exit(loop.step)

    def _launch(self, launch: Launch) -> Iterator[str]:
        kernel, where = launch.kernel, launch.where
        old = [buffer for buffer in launch.outputs if buffer in self._written and not launch.is_alternative]
        new = [buffer for buffer in dict.fromkeys(launch.outputs) if buffer not in old]
        parts: Sequence[tuple[str, list[Buffer]]] = ("reads", launch.inputs), ("writes", new), ("updates", old)
        place = [f"{os.path.basename(where.file)}:{where.line}"] if where else []
        access = [f"{verb} {self._names.of(buffers)}" for verb, buffers in parts if buffers]
        yield "  ".join([f"kernel {next(self._numbers)}", *place, *access])
        yield f"  {kernel.describe()}" + "  in place of the last, at other sizes" * launch.is_alternative
        if isinstance(kernel, NestKernel):
            yield from indented(indented(self._nests(kernel, launch.outputs)))
        elif isinstance(kernel, LoopKernel):
            on_host, self._allocations = self._allocations, {}  # All its buffers lie in its own workspace.
            yield from indented(self._loop(kernel.loop))
            self._allocations = on_host
        self._written.update(launch.outputs)

    def _nests(self, kernel: NestKernel, written: list[Buffer]) -> Iterator[str]:
        yield from self._nest(kernel, kernel.nest, written)
        if kernel.nest.sequel:
            yield from ("then for each result", *indented(self._nest(kernel, kernel.nest.sequel, written)))

    def _nest(self, kernel: NestKernel, nest: Nest, written: list[Buffer]) -> Iterator[str]:
        values, numbers = list[str](), itertools.count()
        for step in nest.steps:
            match step:
                case Load(buffer, address, shift, guard):
                    shifted = "" if shift is None else f" + {values[shift]}"
                    guarded = "" if guard is None else f" if {values[guard]}"
                    values.append(f"{self._names[buffer]}[{_format_address(address)}{shifted}{guarded}]")
                case Within(address, size):
                    values.append(f"t{next(numbers)}")
                    yield f"{values[-1]} = 0 <= {_format_address(address)} < {size}"
                case Position(address):
                    values.append(_format_address(address))
                case Literal(value):
                    values.append(str(value))
                case Apply(op, _, operands):
                    values.append(f"t{next(numbers)}")
                    yield f"{values[-1]} = {op}({', '.join(values[i] for i in operands)})"
        for buffer, address, stored, combiner in (store for store in nest.stores if store.buffer in written):
            *others, value = (values[i] for i in stored)
            place = _format_address(address)
            if nest.is_recurrence:
                value, combiner = f"{combiner}({', '.join([*others, value])})", ""
            elif combiner and (nest.is_scatter or kernel.chunks != 1):
                start = others[0] if nest.is_scatter else _times(kernel.chunk_stride, "chunk")
                place = start if place == "0" else f"{start} + {place}"
            yield f"{self._names[buffer]}[{place}] {'' if combiner == 'set' else combiner}= {value}"
