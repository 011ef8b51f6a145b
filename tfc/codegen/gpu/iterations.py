"""One iteration of a nest, in one thread."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tfc.codegen.emit.numbers import Number
from tfc.codegen.emit.register import Register
from tfc.codegen.gpu.code import GpuCode
from tfc.codegen.gpu.integers import digits
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import evaluate
from tfc.codegen.plan.layouts import Affine
from tfc.codegen.plan.nest import Apply, Load, Nest, Store
from tfc.ir import dims


def has_loops(nest: Nest) -> bool:
    """Whether its body has loops of its own, of up to 64 iterations each."""
    applied = (step for step in nest.steps if isinstance(step, Apply))
    return any(step.op == "fmod" or (step.op == "pow" and step.dtype.kind != "f") for step in applied)


def side_by_side(nest: Nest, most: int) -> int:
    """How many iterations a thread takes at once. Memory is only kept busy with several loads under way in each."""
    count = dims.product(nest.sizes)
    if not nest.loads or (isinstance(count, int) and count < 1 << 14):
        return 1
    return min(most, 4 if nest.cost <= 12 else 2 if nest.cost <= 100 else 1)


class Iteration:
    def __init__(self, code: GpuCode, nest: Nest, counters: Mapping[int, Register] = {}) -> None:
        self.code, self.nest, self.counters = code, nest, dict(counters)
        self.loaded: dict[Load, Number] = {}

    def place(self, loops: Sequence[int], flat: Register) -> Iteration:
        """Set the counters of `loops` from their position in row-major order."""
        sizes = [self.code.size(self.nest.sizes[loop]) for loop in loops[::-1]]
        self.counters.update(zip(loops[::-1], digits(flat, sizes)))
        return self

    def at(self, address: Affine) -> Register:
        return self.code.address(address, self.counters)

    def fetch(self, condition: Register, loads: Iterable[Load]) -> None:
        """Start those loads now, ahead of their use."""
        for load in loads:
            if load.is_plain and load not in self.loaded:
                self.loaded[load] = self.code.load_if(condition, load.buffer, self.at(load.address))

    def evaluate(self) -> list[list[Number]]:
        return evaluate(self.nest, self.code, self._load, self.at)

    def _load(self, load: Load, shift: Register | None, guard: Register | None) -> Number:
        if load in self.loaded:
            return self.loaded[load]
        index = self.at(load.address) + (0 if shift is None else shift)
        return self.code.load(load.buffer, index) if guard is None else self.code.load_if(guard, load.buffer, index)

    def store(self, store: Store, value: Number, shift: Register | int = 0) -> None:
        self.code.store(store.buffer, self.at(store.address) + shift, compute("convert", store.buffer.dtype, value))

    def run(self) -> None:
        """Of a nest without combiners."""
        for store, (value,) in zip(self.nest.stores, self.evaluate()):
            self.store(store, value)


def run_all(iterations: Sequence[tuple[Iteration, Register]]) -> None:
    """Each comes with whether it is in the nest."""
    for iteration, is_inside in iterations if iterations[1:] else ():
        iteration.fetch(is_inside, iteration.nest.loads)
    for iteration, is_inside in iterations:
        with iteration.code.when(is_inside):
            iteration.run()
