"""The kernels of a loop nest on a GPU.

No thread runs a long loop: a long reduction or recurrence is split into chunks, in as many stages as its
largest possible size needs. That gives a GPU enough threads, and it is needed for right results on lavapipe,
which silently ends a shader's loops after 65535 iterations in all.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfc.codegen.gpu.kernel import GpuKernel
from tfc.codegen.host import HostFunction
from tfc.codegen.kernel.arithmetic import compute, minimum
from tfc.codegen.kernel.numbers import Number, NumberVariable, literal
from tfc.codegen.kernel.register import Register, select
from tfc.codegen.nest import Nest, Step
from tfc.codegen.target import Target
from tfc.codegen.views import Affine, Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim

CHUNK = 2048
# For a body that has loops of its own, of up to 64 iterations each.
_CHUNK_WITH_LOOPS = 16
# Three stages reach this, and the last stage takes whatever is left.
_LARGEST_SYMBOLIC = CHUNK**3


def run_nest(host: HostFunction, target: Target, nest: Nest, output: Buffer) -> None:
    nest = nest.in_memory_order()
    length = _serial_length(nest)
    longest = length if isinstance(length, int) else _LARGEST_SYMBOLIC
    if nest.is_recurrence:
        _run_recurrence(host, target, nest, output, longest)
    elif nest.combiner:
        _run_reduction(host, target, nest, output, longest)
    else:
        body = _Body(target, nest, [output])
        with body.kernel.thread(body.results) as thread:
            body.place(nest.parallel, thread)
            body.store(output, body.evaluate()[0])
        host.launch(body.kernel.finish(nest.work))


def put_window(host: HostFunction, target: Target, nest: Nest, output: Buffer) -> None:
    """A scatter of one window, whose elements cannot collide."""
    body = _Body(target, nest := nest.in_memory_order(), [output])
    with body.kernel.thread(body.results) as thread:
        body.place(nest.parallel, thread)
        offset, value = body.evaluate()
        assert isinstance(offset, Register)
        with body.kernel.when(offset >= 0):
            if nest.combiner != "set":
                old = body.kernel.load(output, body.at(nest.destination) + offset)
                value = compute(nest.combiner, nest.dtype, old, value)
            body.store(output, value, offset)
    host.launch(body.kernel.finish(nest.work))


def _serial_length(nest: Nest) -> Dim:
    return dims.product(nest.sizes[loop] for loop in nest.serial)


def _chunk_length(nest: Nest) -> int:
    has_loops = any(step.op == "fmod" or (step.op == "pow" and step.dtype.kind != "f") for step in nest.steps)
    return _CHUNK_WITH_LOOPS if has_loops else CHUNK


class _Body:
    def __init__(self, target: Target, nest: Nest, outputs: list[Buffer], inputs: Sequence[Buffer] = ()) -> None:
        self.nest = nest
        self.kernel = GpuKernel(target, [b for b in (*nest.buffers, *inputs) if b not in outputs], outputs)
        self.results = dims.product(nest.sizes[loop] for loop in nest.parallel)
        self.counters: dict[int, Register] = {}

    def place(self, loops: Sequence[int], flat: Register) -> None:
        """Set the counters of `loops` from their position in row-major order."""
        for loop in reversed(loops[1:]):
            size = self.kernel.size(self.nest.sizes[loop])
            self.counters[loop], flat = flat % size, flat // size
        self.counters.update(zip(loops[:1], [flat]))

    def split(self, thread: Register) -> tuple[Register, Register]:
        """The chunk of a thread, and its place among the results. Neighbouring threads take neighbouring results."""
        results = self.kernel.size(self.results)
        self.place(self.nest.parallel, thread % results)
        return thread // results, thread % results

    def evaluate(self) -> list[Number]:
        return self.nest.evaluate(self.kernel, self._load, self.at)

    def _load(self, step: Step, shift: Register | int = 0) -> Number:
        return self.kernel.load(step.source, self.at(step.address) + shift)

    def at(self, address: Affine) -> Register:
        return self.kernel.address(address, self.counters)

    def store(self, buffer: Buffer, value: Number, shift: Register | int = 0) -> None:
        self.kernel.store(buffer, self.at(self.nest.destination) + shift, compute("convert", buffer.dtype, value))


def _run_reduction(host: HostFunction, target: Target, nest: Nest, output: Buffer, longest: int) -> None:
    dtype = np.dtype(np.float32) if nest.dtype == np.float16 else nest.dtype
    length, chunk = _serial_length(nest), _chunk_length(nest)
    chunks: Dim = 1
    stride: Dim = 0
    destination, rest = output, None
    if longest > chunk:
        chunks = dims.ceildiv(length, chunk)
        nest, destination, stride, rest = nest.in_chunks(chunks, dtype)
    body = _Body(target, nest, [destination])
    kernel = body.kernel
    with kernel.thread(body.results * chunks) as thread:
        mine, _ = body.split(thread)
        total = NumberVariable(literal(kernel, nest.identity(dtype), dtype))
        # Interleaved, so that neighbouring threads read neighbouring elements.
        bounds = mine, kernel.size(length), kernel.size(chunks)
        if nest.is_float_product and chunks != 1:
            bounds = mine * chunk, minimum((mine + 1) * chunk, kernel.size(length)), kernel.integer(1)
        for position in kernel.range(*bounds):
            body.place(nest.serial, position)
            total.value = compute(nest.combiner, dtype, total.value, compute("convert", dtype, body.evaluate()[0]))
        body.store(destination, total.value, mine * kernel.size(stride))
    host.launch(kernel.finish(nest.work))
    if rest is not None:
        _run_reduction(host, target, rest.in_memory_order(), output, -(-longest // chunk))


def _run_recurrence(host: HostFunction, target: Target, nest: Nest, output: Buffer, longest: int) -> None:
    """A chunk maps its incoming carry c to `gain*c + offset`, so the carries are a shorter recurrence."""
    chunk = _chunk_length(nest)
    if longest <= chunk:
        _run_chunks(host, target, nest, 1, [output])
        return
    chunks = dims.ceildiv(_serial_length(nest), chunk)
    results = dims.product(nest.sizes[loop] for loop in nest.parallel)
    gains, offsets, carries = (Buffer(nest.dtype, chunks * results) for _ in range(3))
    _run_chunks(host, target, nest, chunks, [gains, offsets])
    layout = Affine(0, (1, results))
    reads = [Step("load", nest.dtype, (), buffer, layout) for buffer in (gains, offsets)]
    _run_recurrence(
        host, target, Nest((results, chunks), reads, [0, 1], (1,), "forward", layout), carries, -(-longest // chunk)
    )
    _run_chunks(host, target, nest, chunks, [output], carries)


def _run_chunks(
    host: HostFunction, target: Target, nest: Nest, chunks: Dim, outputs: list[Buffer], carries: Buffer | None = None
) -> None:
    """With one output, write the elements. With two, write only each chunk's gain and offset."""
    body, (loop,), dtype = _Body(target, nest, outputs, [carries] if carries else []), nest.serial, nest.dtype
    kernel, summarizes = body.kernel, len(outputs) == 2
    with kernel.thread(body.results * chunks) as thread:
        mine, _ = body.split(thread)
        length, start = kernel.size(nest.sizes[loop]), mine * _chunk_length(nest)
        gain, carry = (NumberVariable(literal(kernel, value, dtype)) for value in (1, 0))
        if carries:
            carry.value = kernel.load(carries, select(mine > 0, thread - kernel.size(body.results), thread))
        for step in kernel.range(start, length if chunks == 1 else minimum(start + _chunk_length(nest), length)):
            body.counters[loop] = length - 1 - step if nest.combiner == "backward" else step
            factors = body.evaluate()
            y, carry.value = nest.recur(factors, carry.value, is_first=step == (start if summarizes else 0))
            if summarizes:
                gain.value = compute("mul", dtype, gain.value, factors[0])
            else:
                body.store(outputs[0], y)
        for buffer, summary in zip(outputs, (gain, carry)) if summarizes else ():
            kernel.store(buffer, thread, summary.value)
    host.launch(kernel.finish(nest.work))
