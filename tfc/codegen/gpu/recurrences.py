"""Recurrences, with a thread for each row and chunk.

A long row is split into chunks, in as many stages as its largest possible size needs. That gives a GPU more threads,
and it is needed for right results on lavapipe, which silently ends a shader's loops after 65535 iterations in all.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import NumberVariable, choose, literal
from tfc.codegen.emit.register import BOOL, Register, minimum
from tfc.codegen.gpu.code import GpuCode, exceeds, launch_on
from tfc.codegen.gpu.integers import digits
from tfc.codegen.gpu.iterations import Iteration, has_loops
from tfc.codegen.gpu.products import Wide, WideProduct, mantissa_dtype
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import recur
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.nest import Literal, Load, Nest, Store
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import INT64

CHUNK = 2048
_CHUNK_WITH_LOOPS = 16
# Three stages reach this, and the last stage takes whatever is left.
_LARGEST_SYMBOLIC = CHUNK**3


def run_recurrence(nest: Nest) -> list[Launch]:
    length = nest.iterations(nest.serial)
    return _run_recurrence(nest, length if isinstance(length, int) else _LARGEST_SYMBOLIC, exceeds(length, 0))


def _chunk_length(nest: Nest) -> int:
    return _CHUNK_WITH_LOOPS if has_loops(nest) else CHUNK


def _run_recurrence(nest: Nest, longest: int, is_needed: Dim) -> list[Launch]:
    """A chunk maps its incoming carry c to `gain*c + offset`, so the carries are a shorter recurrence."""
    if longest <= (chunk := _chunk_length(nest)):
        return [Recurrence(nest, 1).launch(is_needed)]
    chunks, results = dims.ceildiv(nest.iterations(nest.serial), chunk), nest.iterations(nest.parallel)
    first = nest.steps[nest.last.values[0]]
    is_plain = nest.dtype.kind not in "fc" or (isinstance(first, Literal) and first.value == 1)
    gain = [nest.dtype] if is_plain else [mantissa_dtype(nest.dtype), INT64]
    *summaries, carries = (Buffer(dtype, chunks * results) for dtype in (*gain, nest.dtype, nest.dtype))
    layout = Affine(0, (1, results))
    store = Store(carries, layout, tuple(range(len(summaries))), "forward")
    shorter = Nest((results, chunks), [Load(buffer, layout) for buffer in summaries], [store], (1,))
    is_cut = exceeds(chunks, 1)
    summarize = Recurrence(nest, chunks, summarizes=True).launch(is_cut)
    finish = Recurrence(nest, chunks, carries).launch(is_needed)
    between = _run_recurrence(shorter, -(-longest // chunk), is_cut)
    return [replace(summarize, outputs=summaries), *between, replace(finish, inputs=[*finish.inputs, carries])]


@dataclass(eq=False)
class Recurrence(NestKernel):
    # What each chunk passes to the next.
    carries: Buffer | None = None
    # Then it writes no elements, but each chunk's gain, plain or wide, and its offset.
    summarizes: bool = False

    @property
    def threads(self) -> Dim:
        return self.nest.iterations(self.nest.parallel) * self.chunks

    def launch(self, is_needed: Dim) -> Launch:
        launch = launch_on(self.threads, self, self.nest.inputs, self.nest.outputs, self.nest.work)
        return replace(launch, workgroups=launch.workgroups * is_needed)

    def describe(self) -> str:
        return f"recurrence  {self.describe_loops()}" + "  gives only what each chunk does to a carry" * self.summarizes

    def write(self, code: GpuCode) -> Source:
        for number in code.each_thread(code.offset(self.threads)):
            self._write_thread(code, self.nest, number)
        return code.finish()

    def _write_thread(self, code: GpuCode, nest: Nest, number: Register) -> None:
        (loop,), dtype, chunk = nest.serial, nest.dtype, _chunk_length(nest)
        rows = code.size(nest.iterations(nest.parallel))
        row, mine = digits(number, [rows, self.chunks])
        iteration = Iteration(code, nest).place(nest.parallel, row)
        length, start = code.size(nest.sizes[loop]), mine * chunk
        gain, carry = (NumberVariable(literal(code, value, dtype)) for value in (1, 0))
        wide_gain = WideProduct(code, dtype) if len(code.outputs) == 3 else None
        if self.carries:
            carry.value = code.load_if(mine > 0, self.carries, number - rows)
        for step in code.range(start, length if self.chunks == 1 else minimum(start + chunk, length)):
            iteration.counters[loop] = length - 1 - step if nest.last.combiner == "backward" else step
            *factor, term = iteration.evaluate()[0]
            is_first = step == (start if self.summarizes else 0)
            before = carry.value
            if len(factor) == 1:
                y, carry.value = recur(nest, [*factor, term], carry.value, is_first)
            else:
                passed = Wide.read(*factor).times(Wide.of(carry.value)).rounded(dtype)
                y = carry.value = choose(is_first, term, compute("add", dtype, passed, term))
            if wide_gain:
                # A chunk's offset of 0 is no part of what is multiplied, so it must not meet an infinity.
                scaled, kept = (y, y) if nest.last.combiner == "backward" else (before, term)
                is_zero = compute("eq", BOOL, scaled, literal(code, 0, dtype))
                assert isinstance(is_zero, Register)
                carry.value = choose((mine > 0) & is_zero, kept, carry.value)
                wide_gain.multiply(Wide.read(*factor))
            elif self.summarizes:
                gain.value = compute("mul", dtype, gain.value, *factor)
            else:
                iteration.store(nest.last, y)
        if self.summarizes:
            for buffer, summary in zip(code.outputs, [*(wide_gain.value if wide_gain else [gain.value]), carry.value]):
                code.store(buffer, number, summary)
