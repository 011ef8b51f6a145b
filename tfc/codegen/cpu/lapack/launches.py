"""Plans a library op: whether its matrices share vectors or go to LAPACK, and how threads share the stack."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.lapack.algorithms import ALGORITHMS, Algorithm, algorithms_for
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.lanes import Group, max_side
from tfc.codegen.cpu.lapack.stack import Buffers, FirstFailure, Status
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import BOOL, I64
from tfc.codegen.plan.launch import LAPACK_TABLE, Kernel, Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.phases import Read, Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.interface import Failure, HostCall, library_attributes
from tfc.ir.lapack import NOT_FINITE
from tfc.ir.ops.factorizations.work_sizes import MAX_INT32, TOO_LARGE, work_arrays
from tfc.ir.relations import at_most
from tfc.ir.types import real_dtype

# Cycles for each element, and for each matrix that LAPACK takes.
_COST_OF_COPYING, _COST_IN_LANES = 1, 4
_COST_OF_CALLING = 1000
_MAX_LANES = 8
# Up to this size tfc's threads share a stack that LAPACK takes. Each chunk needs its own scratch arrays.
_MAX_SHARED_SIDE, _MAX_LAPACK_CHUNKS = 400, 8


def has_kernel(call: HostCall, target: Target) -> bool:
    is_system_v = target.family == "x86" and os.name != "nt"
    return is_system_v and call.function.startswith("tfc.") and call.function.removeprefix("tfc.") in ALGORITHMS


@dataclass(eq=False)
class Lapack(Kernel):
    name: str
    algorithm: Algorithm
    call: HostCall
    buffers: Buffers
    # 1 if the matrices share vectors of so many `lanes`, and 0 if they go to LAPACK.
    is_small: Dim
    lanes: int
    # The lengths of the scratch arrays, and the address of the table, so that their symbols count as the kernel's.
    sizes: list[Dim]

    def describe(self) -> str:
        ways = ["LAPACK"] * (self.is_small != 1) + [f"{self.lanes} lanes"] * (self.is_small != 0)
        chunks = f" in {self.buffers.chunks} chunks" * (self.buffers.chunks != 1)
        return f"{' or '.join(ways)} {self.name} of {', '.join(map(str, self.call.inputs))}{chunks}"

    def write(self, code: CpuCode) -> Source:
        kernel = LapackCode(code, self.call, self.buffers)
        attributes = library_attributes(ops.REGISTRY[self.name], self.call.parameters)

        def write_way(is_small: bool) -> None:
            if is_small and self.algorithm.by_lanes:
                for first in kernel.range(*kernel.span, self.lanes):
                    self.algorithm.by_lanes(Group(kernel, first, self.lanes), **attributes)
            else:
                with kernel.blas_threads():
                    self.algorithm.by_lapack(kernel, **attributes)

        for _ in kernel.each_chunk():
            if isinstance(self.is_small, int):
                write_way(bool(self.is_small))
            else:
                with kernel.when(kernel.size(self.is_small) != 0) as otherwise:
                    write_way(True)
                    otherwise()
                    write_way(False)
        return kernel.finish(kernel.sharing.helpers)


def call_lapack(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    name, (dtype, (*batch, rows, columns)) = call.function.removeprefix("tfc."), call.inputs[0]
    results = [Stored.new(t, (*range(len(batch)), *reversed(range(len(batch), t.rank)))) for t in call.outputs]
    statements: list[Statement] = []
    # Past the limit of its SVD, no memory holds what `cofactor` needs.
    lengths = work_arrays("svd" if name == "cofactor" else name, rows, columns, dtype.kind == "c")
    if not (fits := at_most(sum(lengths.values()), MAX_INT32)).decide():
        statements.append(Failure("LimitError", f"{name}: {TOO_LARGE[0]}", TOO_LARGE[1], call.where, fits))
    for algorithm in algorithms_for(name, len(operands)):
        statements += _run(name, algorithm, call, list(operands), results, target)
    return statements, results


def _is_within(sizes: Sequence[Dim], limit: int) -> Dim:
    """1 or 0. It is known to be 0 if one static size is too large."""
    if any(isinstance(size, int) and size > limit for size in sizes):
        return 0
    return 1 - dims.minimum(sum(size // (limit + 1) for size in dict.fromkeys(sizes)), 1)


def _suits_lanes(call: HostCall, count: Dim, lanes: int) -> Dim:
    """With many columns on the right of few matrices, most lanes would idle."""
    (dtype, (*_, rows, columns)), width = call.inputs[0], call.inputs[-1].shape[-1]
    is_narrow = 1 if width == columns else _is_within([width], max_side(dtype))
    fills_lanes = 1 if is_narrow == 1 else dims.minimum(is_narrow + count // lanes, 1)
    return _is_within([rows, columns], max_side(dtype)) * fills_lanes


def _run(
    name: str, algorithm: Algorithm, call: HostCall, operands: list[Stored], results: list[Stored], target: Target
) -> list[Statement]:
    dtype, (*batch, rows, columns) = call.inputs[0]
    count, elements = dims.product(batch), sum(type.size for type in call.inputs)
    lanes = min(target.vector_bytes // real_dtype(dtype).itemsize, _MAX_LANES)
    is_small = _suits_lanes(call, count, lanes) if algorithm.by_lanes and count != 1 else 0
    steps = _COST_OF_CALLING * count + elements * dims.minimum(rows, columns)
    is_shared = 0 if count == 1 else _is_within([rows, columns], _MAX_SHARED_SIDE)
    # What LAPACK does alone is not counted as work, since tfc's threads cannot share it.
    work = _COST_IN_LANES * elements if is_small == 1 else _COST_OF_COPYING * elements + (is_shared - is_small) * steps
    most = dims.maximum(dims.minimum(count, _MAX_LAPACK_CHUNKS) * is_shared, 1)
    copies = 0 if is_small == 1 else 1 if most == 1 else dims.minimum(workgroups_for(steps), most)
    chunks = copies if is_small == 0 else dims.maximum(is_small * workgroups_for(_COST_IN_LANES * elements), copies)

    arrays = {} if is_small == 1 else algorithm.scratch(*call.inputs)
    scratch = {array: (Buffer(kind, length * copies), length) for array, (kind, length) in arrays.items()}
    status = Status(*(Buffer(kind, chunks) for kind in (BOOL, BOOL, I64)))
    sizes = [length for _, length in scratch.values()] + [LAPACK_TABLE] * (is_small != 1)
    kernel = Lapack(name, algorithm, call, Buffers(operands, results, status, chunks, scratch), is_small, lanes, sizes)
    inputs = list(dict.fromkeys(x.buffer for x in operands))
    outputs = [*(x.buffer for x in results), *status, *(buffer for buffer, _ in scratch.values())]
    launch = Launch(kernel, inputs, outputs, chunks, work, 0 if is_small == 1 else steps, call.where)
    return [launch, *_checks(name, algorithm, call, status, chunks)]


def _checks(name: str, algorithm: Algorithm, call: HostCall, status: Status, chunks: Dim) -> list[Statement]:
    statements: list[Statement] = []
    if chunks != 1 and algorithm.problems:
        of_chunks, status = status, Status(*(Buffer(buffer.dtype, 1) for buffer in status))
        statements.append(Launch(FirstFailure(chunks), [of_chunks.is_finite, of_chunks.info], list(status), 1))
    for problem in algorithm.problems:
        failure = Failure("LinAlgError", f"{name}: {problem.message}", problem.hint, call.where)
        statements.append(Read(failure, [status.is_finite] if problem is NOT_FINITE else list(status[1:])))
    return statements
