"""The kernels of a loop nest on a GPU.

No thread runs a long loop: a long reduction or recurrence is split into chunks, in as many stages as its
largest possible size needs. That gives a GPU enough threads, and it is needed for right results on lavapipe,
which silently ends a shader's loops after 65535 iterations in all.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, choose, literal
from tfc.codegen.emit.register import Register, minimum, select
from tfc.codegen.gpu.code import GpuCode, launch_on
from tfc.codegen.gpu.products import Wide, WideProduct, mantissa_dtype
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import evaluate, identity, recur
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.nest import Apply, Literal, Load, Nest, Store
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import INT64

CHUNK = 2048
# For a body that has loops of its own, of up to 64 iterations each.
_CHUNK_WITH_LOOPS = 16
# Three stages reach this, and the last stage takes whatever is left.
_LARGEST_SYMBOLIC = CHUNK**3


def run_nest(nest: Nest) -> list[Launch]:
    nest = nest.in_memory_order()
    length = nest.iterations(nest.serial)
    longest = length if isinstance(length, int) else _LARGEST_SYMBOLIC
    if nest.is_recurrence:
        return _run_recurrence(nest, longest)
    if nest.is_float_product and longest > _chunk_length(nest):
        return _run_reduction(nest, longest, Product, [mantissa_dtype(nest.last.buffer.dtype), INT64])
    if nest.last.combiner:
        return _run_reduction(nest, longest, Reduction, [_sum_dtype(nest)])
    return [Map(nest, 1).launch()]


def put_window(nest: Nest) -> Launch:
    return Window(nest.in_memory_order(), 1).launch()


def _chunk_length(nest: Nest) -> int:
    applied = (step for step in nest.steps if isinstance(step, Apply))
    has_loops = any(step.op == "fmod" or (step.op == "pow" and step.dtype.kind != "f") for step in applied)
    return _CHUNK_WITH_LOOPS if has_loops else CHUNK


def _sum_dtype(nest: Nest) -> np.dtype:
    return np.dtype(np.float32) if nest.dtype == np.float16 else nest.dtype


def _run_reduction(nest: Nest, longest: int, kernel: type[_Threads], partials: list[np.dtype]) -> list[Launch]:
    if longest <= (chunk := _chunk_length(nest)):
        return [kernel(nest, 1).launch()]
    first, rest = nest.in_chunks(chunks := dims.ceildiv(nest.iterations(nest.serial), chunk), partials)
    later = _run_reduction(rest.in_memory_order(), -(-longest // chunk), kernel, partials)
    return [kernel(first, chunks).launch(), *later]


def _run_recurrence(nest: Nest, longest: int) -> list[Launch]:
    """A chunk maps its incoming carry c to `gain*c + offset`, so the carries are a shorter recurrence."""
    if longest <= (chunk := _chunk_length(nest)):
        return [Recurrence(nest, 1).launch()]
    chunks, results = dims.ceildiv(nest.iterations(nest.serial), chunk), nest.iterations(nest.parallel)
    first = nest.steps[nest.last.values[0]]
    is_plain = nest.dtype.kind not in "fc" or (isinstance(first, Literal) and first.value == 1)
    gain = [nest.dtype] if is_plain else [mantissa_dtype(nest.dtype), INT64]
    *summaries, carries = (Buffer(dtype, chunks * results) for dtype in (*gain, nest.dtype, nest.dtype))
    layout = Affine(0, (1, results))
    store = Store(carries, layout, tuple(range(len(summaries))), "forward")
    shorter = Nest((results, chunks), [Load(buffer, layout) for buffer in summaries], [store], (1,))
    summarize, finish = Recurrence(nest, chunks, summarizes=True).launch(), Recurrence(nest, chunks, carries).launch()
    between = _run_recurrence(shorter, -(-longest // chunk))
    return [replace(summarize, outputs=summaries), *between, replace(finish, inputs=[*finish.inputs, carries])]


class _Thread:
    """Where one thread is in a nest."""

    def __init__(self, code: GpuCode, nest: Nest, number: Register) -> None:
        self.code, self.nest, self.number = code, nest, number
        self.counters: dict[int, Register] = {}

    def place(self, loops: Sequence[int], flat: Register) -> None:
        """Set the counters of `loops` from their position in row-major order."""
        for loop in reversed(loops[1:]):
            size = self.code.size(self.nest.sizes[loop])
            self.counters[loop], flat = flat % size, flat // size
        self.counters.update(zip(loops[:1], [flat]))

    def enter_chunk(self) -> Register:
        """Gives its chunk. Neighbouring threads take neighbouring results."""
        results = self.code.size(self.nest.iterations(self.nest.parallel))
        self.place(self.nest.parallel, self.number % results)
        return self.number // results

    def evaluate(self) -> list[list[Number]]:
        return evaluate(self.nest, self.code, self._load, self.at)

    def _load(self, load: Load, shift: Register | None) -> Number:
        return self.code.load(load.buffer, self.at(load.address) + (0 if shift is None else shift))

    def at(self, address: Affine) -> Register:
        return self.code.address(address, self.counters)

    def store(self, store: Store, value: Number, shift: Register | int = 0) -> None:
        self.code.store(store.buffer, self.at(store.address) + shift, compute("convert", store.buffer.dtype, value))


class _Threads(NestKernel):
    """One thread for each result and chunk."""

    @property
    def threads(self) -> Dim:
        return self.nest.iterations(self.nest.parallel) * self.chunks

    def launch(self) -> Launch:
        return launch_on(self.threads, self, self.nest.inputs, self.nest.outputs, self.nest.work)

    def describe(self) -> str:
        return f"{type(self).__name__.lower()}  {self.describe_loops()}  threads {self.threads}"

    def write(self, code: GpuCode) -> Source:
        with code.thread(self.threads) as number:
            self.write_thread(_Thread(code, self.nest, number), code, self.nest)
        return code.finish()

    @abstractmethod
    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None: ...


class Map(_Threads):
    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None:
        thread.place(nest.parallel, thread.number)
        for store, (value,) in zip(nest.stores, thread.evaluate()):
            thread.store(store, value)


class Window(_Threads):
    """A scatter of one window, whose elements cannot collide."""

    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None:
        thread.place(nest.parallel, thread.number)
        ((offset, value),), store = thread.evaluate(), nest.last
        assert isinstance(offset, Register)
        with code.when(offset >= 0):
            if store.combiner != "set":
                old = code.load(store.buffer, thread.at(store.address) + offset)
                value = compute(store.combiner, nest.dtype, old, value)
            thread.store(store, value, offset)


class Reduction(_Threads):
    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None:
        mine, dtype = thread.enter_chunk(), _sum_dtype(nest)
        total = NumberVariable(literal(code, identity(nest, dtype), dtype))
        # Interleaved, so that neighbouring threads read neighbouring elements.
        for position in code.range(mine, code.size(nest.iterations(nest.serial)), code.size(self.chunks)):
            thread.place(nest.serial, position)
            so_far = total.value
            total.value = compute(nest.last.combiner, dtype, so_far, compute("convert", dtype, thread.evaluate()[0][0]))
        thread.store(nest.last, total.value, mine * code.size(self.chunk_stride))


class Product(_Threads):
    """Between its stages, each factor is a mantissa and an exponent."""

    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None:
        mine, chunk, is_last = thread.enter_chunk(), _chunk_length(nest), len(nest.stores) == 1
        product, end = WideProduct(code, nest.stores[0].buffer.dtype), code.size(nest.iterations(nest.serial))
        for position in code.range(mine * chunk, end if is_last else minimum((mine + 1) * chunk, end)):
            thread.place(nest.serial, position)
            product.multiply(Wide.read(*thread.evaluate()[0]))
        values = [product.value.rounded(nest.last.buffer.dtype)] if is_last else product.value
        for store, value in zip(nest.stores, values):
            thread.store(store, value, mine * code.size(self.chunk_stride))


@dataclass(eq=False)
class Recurrence(_Threads):
    # What each chunk passes to the next.
    carries: Buffer | None = None
    # Then it writes no elements, but each chunk's gain, plain or wide, and its offset.
    summarizes: bool = False

    def describe(self) -> str:
        return super().describe() + "  gives only what each chunk does to a carry" * self.summarizes

    def write_thread(self, thread: _Thread, code: GpuCode, nest: Nest) -> None:
        mine, (loop,), dtype, chunk = thread.enter_chunk(), nest.serial, nest.dtype, _chunk_length(nest)
        length, start = code.size(nest.sizes[loop]), mine * chunk
        gain, carry = (NumberVariable(literal(code, value, dtype)) for value in (1, 0))
        wide_gain = WideProduct(code, dtype) if len(code.outputs) == 3 else None
        if self.carries:
            before = select(mine > 0, thread.number - code.size(nest.iterations(nest.parallel)), thread.number)
            carry.value = code.load(self.carries, before)
        for step in code.range(start, length if self.chunks == 1 else minimum(start + chunk, length)):
            thread.counters[loop] = length - 1 - step if nest.last.combiner == "backward" else step
            *factor, term = thread.evaluate()[0]
            is_first = step == (start if self.summarizes else 0)
            if len(factor) == 1:
                y, carry.value = recur(nest, [*factor, term], carry.value, is_first)
            else:
                passed = Wide.read(*factor).times(Wide.of(carry.value)).rounded(dtype)
                y = carry.value = choose(is_first, term, compute("add", dtype, passed, term))
            if wide_gain:
                wide_gain.multiply(Wide.read(*factor))
            elif self.summarizes:
                gain.value = compute("mul", dtype, gain.value, *factor)
            else:
                thread.store(nest.last, y)
        if self.summarizes:
            for buffer, summary in zip(code.outputs, [*(wide_gain.value if wide_gain else [gain.value]), carry.value]):
                code.store(buffer, thread.number, summary)
