"""`freeze`: a lazy graph as a function of some of its leaves."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tfc.frontend.core.array import Array, TracedTensor
from tfc.frontend.core.bind import lazy_operand
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.lru import BoundedCache, CacheLimits
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.driver.program import seed_types
from tfc.frontend.graphs.lazy import as_leaf, closed_function, data_of
from tfc.frontend.graphs.subgraph import Subgraph
from tfc.frontend.graphs.transform_cache import TransformCache
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.frontend.tracing.staging import call_staged
from tfc.ir import ops
from tfc.ir.builder import Builder, copy_function, replay
from tfc.ir.errors import ArgumentError, DTypeError, InactiveError, NotALeafError
from tfc.ir.locks import cached_property
from tfc.ir.module import Function, Module
from tfc.ir.ops.control import shapes_of
from tfc.ir.signature import solve
from tfc.ir.types import Axes, TensorType
from tfc.passes.regions import picked, types_of

_jitted = BoundedCache[Jitted](CacheLimits(256, 1))


class Program(KeyedByIdentity):
    """A function of arrays, which is compiled when it is first called. It returns a list, with None where inactive.

    The data that its graph held are hidden arguments, so its IR is free of data.
    """

    def __init__(self, function: Function, key: Hashable, constants: dict[int, Array], given: Axes, count: int) -> None:
        """`function` takes `constants` at their positions. Of `count` results, it gives those at `given`."""
        self._function, self._key, self._constants, self._given, self._count = function, key, constants, given, count

    @property
    def _inputs(self) -> Axes:
        return tuple(i for i in range(len(self._function.input_types)) if i not in self._constants)

    @property
    def input_types(self) -> list[TensorType]:
        types = self._function.input_types
        return [types[i] for i in self._inputs]

    @property
    def output_types(self) -> list[TensorType | None]:
        return self._placed(self._function.output_types)

    def _placed(self, results: Sequence[Any]) -> list[Any]:
        return list(map(dict(zip(self._given, results)).get, range(self._count)))

    @cached_property
    def _compiled(self) -> Jitted:
        function = self._function

        def program(*arrays: Array) -> list[Array]:
            return call_staged(function, arrays)

        return _jitted.get(self._key, lambda: jit(program, signature=tuple(map(str, function.input_types))))

    def __call__(self, *arrays: Any) -> list[Array | None]:
        if len(arrays) != len(self._inputs):
            raise DTypeError(f"{self!r} takes {len(self._inputs)} arrays, and was given {len(arrays)}")
        arguments = dict(zip(self._inputs, arrays)) | self._constants
        return self._placed(self._compiled(*(arguments[i] for i in range(len(arguments)))))

    def text(self, stage: str = "tfc") -> str:
        """Its MLIR, at one of the stages of `Lowered.text`."""
        return self._function.module.text() if stage == "tfc" else self._compiled.lower().text(stage)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Program({', '.join(map(str, self.input_types))}) -> ({', '.join(map(str, self.output_types))})"


def derived_program(program: Program, cache: TransformCache, inputs: Axes, outputs: Axes | None) -> Program:
    """The forward derivative, or with the active `outputs` the reverse one. It takes a seed for each that is active."""
    primal, request = program._function, ops.jvp if outputs is None else ops.vjp
    arguments, every = picked(program._inputs, inputs), range(len(program._given))
    of = tuple(i for i in every if outputs is None or program._given[i] in outputs)
    if outputs is not None and not set(outputs) <= set(program._given):
        raise InactiveError("an output that is None cannot have a seed", "Mark it False in active_outputs.")
    key = program._key, request, tuple(arguments), of, cache.rules, len(cache.rules)
    derivative = cache.derive(program._key, lambda: copy_function(primal, Module(), public=True), *key[1:4])
    seeded, used = (arguments, derivative.wrt) if outputs is None else (of, derivative.of)
    function = _taking_all_seeds(primal, request, derivative.function, seeded, used)
    if outputs is None:
        return Program(function, key, program._constants, tuple(picked(program._given, derivative.of)), program._count)
    return Program(
        function, key, program._constants, tuple(map(program._inputs.index, derivative.wrt)), len(program._inputs)
    )


def _taking_all_seeds(
    primal: Function, request: ops.Op, derivative: Function | None, seeded: Sequence[int], used: Axes
) -> Function:
    """A seed that has no effect is still an argument."""
    count = len(primal.input_types)
    types = primal.input_types + seed_types(request, primal, tuple(seeded), tuple(seeded))
    with Builder(Module(), f"{primal.name}_{request.name}", types, public=True) as builder:
        if derivative is None:
            return builder.finish([])
        arguments = builder.arguments[:count] + [builder.arguments[count + seeded.index(i)] for i in used]
        sizes, _ = solve(shapes_of(derivative.input_types), shapes_of(types_of(arguments)))
        return builder.finish(replay(builder, derivative, arguments, sizes=sizes))


def freeze(inputs: Sequence[TracedTensor], outputs: Sequence[Any]) -> Program:
    """The function from the leaves `inputs` to `outputs`. Other leaves keep their data."""
    if not isinstance(inputs, list | tuple) or not isinstance(outputs, list | tuple):
        raise DTypeError("freeze takes two lists", "Write tfc.freeze([x], [y]).")
    leaves = [as_leaf(x, f"input {i}") for i, x in enumerate(inputs)]
    if len(set(leaves)) < len(leaves):
        raise ArgumentError("freeze was given one leaf twice")
    if any(x.node.op is not None for x in leaves):
        raise NotALeafError("a checkpoint cannot be an input", "Build the graph on a tfc.placeholder in its place.")
    graph, hint = Subgraph([lazy_operand(as_array(y)) for y in outputs], leaves), "List it among the inputs."
    constants = {i: data_of(input, hint) for i, input in enumerate(graph.inputs) if i >= len(leaves)}
    return Program(closed_function(graph, hint), graph.key(), constants, tuple(range(len(outputs))), len(outputs))
