"""The kernels of a loop nest on a GPU.

No thread runs a long loop: a long reduction or recurrence is split into chunks, in as many stages as its
largest possible size needs. That gives a GPU enough threads, and it is needed for right results on lavapipe,
which silently ends a shader's loops after 65535 iterations in all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfc.codegen.emit.numbers import Number, NumberVariable, choose, literal
from tfc.codegen.emit.register import Register, select
from tfc.codegen.gpu.kernel import GpuKernel
from tfc.codegen.gpu.products import Wide, WideProduct, mantissa_dtype
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import compute, minimum
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.nest import Nest, Step
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import INT64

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
    elif nest.is_float_product and longest > _chunk_length(nest):
        _run_product(host, target, nest, output, longest)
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
        for position in kernel.range(mine, kernel.size(length), kernel.size(chunks)):
            body.place(nest.serial, position)
            total.value = compute(nest.combiner, dtype, total.value, compute("convert", dtype, body.evaluate()[0]))
        body.store(destination, total.value, mine * kernel.size(stride))
    host.launch(kernel.finish(nest.work))
    if rest is not None:
        _run_reduction(host, target, rest.in_memory_order(), output, -(-longest // chunk))


def _run_product(host: HostFunction, target: Target, nest: Nest, output: Buffer, longest: int) -> None:
    """After the first stage, the nest gives the mantissa and the exponent of each factor."""
    length, chunk, dtype = _serial_length(nest), _chunk_length(nest), output.dtype
    chunks: Dim = 1
    stride: Dim = 0
    outputs, rest = [output], None
    if longest > chunk:
        chunks = dims.ceildiv(length, chunk)
        nest, mantissas, stride, rest = nest.in_chunks(chunks, mantissa_dtype(dtype))
        outputs = [mantissas, Buffer(INT64, mantissas.size)]
        rest = replace(rest, steps=[rest.steps[0]._replace(dtype=x.dtype, source=x) for x in outputs], outputs=[0, 1])
    body = _Body(target, nest, outputs)
    kernel = body.kernel
    with kernel.thread(body.results * chunks) as thread:
        mine, _ = body.split(thread)
        product, end = WideProduct(kernel, dtype), kernel.size(length)
        for position in kernel.range(mine * chunk, end if rest is None else minimum((mine + 1) * chunk, end)):
            body.place(nest.serial, position)
            product.multiply(Wide.read(*body.evaluate()))
        for buffer, value in zip(outputs, product.value if rest else [product.value.rounded(dtype)]):
            body.store(buffer, value, mine * kernel.size(stride))
    host.launch(kernel.finish(nest.work))
    if rest is not None:
        _run_product(host, target, rest.in_memory_order(), output, -(-longest // chunk))


def _run_recurrence(host: HostFunction, target: Target, nest: Nest, output: Buffer, longest: int) -> None:
    """A chunk maps its incoming carry c to `gain*c + offset`, so the carries are a shorter recurrence."""
    chunk = _chunk_length(nest)
    if longest <= chunk:
        _run_chunks(host, target, nest, 1, [output])
        return
    chunks = dims.ceildiv(_serial_length(nest), chunk)
    results = dims.product(nest.sizes[loop] for loop in nest.parallel)
    first = nest.steps[nest.outputs[0]]
    is_plain = nest.dtype.kind not in "fc" or (first.op == "literal" and first.source == 1)
    gain = [nest.dtype] if is_plain else [mantissa_dtype(nest.dtype), INT64]
    *summaries, carries = (Buffer(dtype, chunks * results) for dtype in (*gain, nest.dtype, nest.dtype))
    _run_chunks(host, target, nest, chunks, summaries)
    layout = Affine(0, (1, results))
    reads = [Step("load", buffer.dtype, (), buffer, layout) for buffer in summaries]
    shorter = Nest((results, chunks), reads, list(range(len(reads))), (1,), "forward", layout)
    _run_recurrence(host, target, shorter, carries, -(-longest // chunk))
    _run_chunks(host, target, nest, chunks, [output], carries)


def _run_chunks(
    host: HostFunction, target: Target, nest: Nest, chunks: Dim, outputs: list[Buffer], carries: Buffer | None = None
) -> None:
    """With one output, write the elements. With more, write only each chunk's gain, plain or wide, and its offset."""
    body, (loop,), dtype = _Body(target, nest, outputs, [carries] if carries else []), nest.serial, nest.dtype
    kernel, summarizes, is_wide = body.kernel, len(outputs) > 1, len(outputs) == 3
    with kernel.thread(body.results * chunks) as thread:
        mine, _ = body.split(thread)
        length, start = kernel.size(nest.sizes[loop]), mine * _chunk_length(nest)
        gain, carry = (NumberVariable(literal(kernel, value, dtype)) for value in (1, 0))
        wide_gain = WideProduct(kernel, dtype) if is_wide else None
        if carries:
            carry.value = kernel.load(carries, select(mine > 0, thread - kernel.size(body.results), thread))
        for step in kernel.range(start, length if chunks == 1 else minimum(start + _chunk_length(nest), length)):
            body.counters[loop] = length - 1 - step if nest.combiner == "backward" else step
            *factor, term = body.evaluate()
            is_first = step == (start if summarizes else 0)
            if len(factor) == 1:
                y, carry.value = nest.recur([*factor, term], carry.value, is_first)
            else:
                passed = Wide.read(*factor).times(Wide.of(carry.value)).rounded(dtype)
                y = carry.value = choose(is_first, term, compute("add", dtype, passed, term))
            if wide_gain:
                wide_gain.multiply(Wide.read(*factor))
            elif summarizes:
                gain.value = compute("mul", dtype, gain.value, *factor)
            else:
                body.store(outputs[0], y)
        if summarizes:
            for buffer, summary in zip(outputs, [*(wide_gain.value if wide_gain else [gain.value]), carry.value]):
                kernel.store(buffer, thread, summary)
    host.launch(kernel.finish(nest.work))
