"""The module that IREE is given: the kernels, and for each function the host code that launches them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.codegen.graph import Graph
from tfc.codegen.kernel.code import BOOL, I32, I64, Code, Register, machine_type, select
from tfc.codegen.kernel.function import Launch
from tfc.codegen.lowering.checks import SIGNATURE_MESSAGE
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.views import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.encoding import CODECS
from tfc.ir.interface import FAILURE_PREFIX, REFLECTION_KEY, Failure, Interface
from tfc.ir.types import TensorType, real_dtype

_MAX_WORK_TERMS = 64
_MUCH_WORK = 1 << 40


def _quoted(text: str) -> str:
    return str(CODECS["str"].encode(text))


def _element(dtype: np.dtype) -> str:
    return f"complex<{machine_type(real_dtype(dtype))}>" if dtype.kind == "c" else machine_type(dtype)


def _tensor(dtype: np.dtype, shape: Shape) -> str:
    return f"tensor<{''.join(f'{s}x' if isinstance(s, int) else '?x' for s in shape)}{_element(dtype)}>"


class HostModule:
    """All kernels go in one executable, which halves the compile time of each."""

    def __init__(self) -> None:
        self._kernels: dict[str, str] = {}
        self._helpers: dict[str, str] = {}
        self.functions: list[str] = []

    def kernel_name(self, launch: Launch) -> str:
        self._helpers |= launch.helpers
        return self._kernels.setdefault(launch.source, f"@kernel{len(self._kernels)}")

    def text(self) -> str:
        exports = [
            f"stream.executable.export public {name} workgroups(%count: index) -> (index, index, index) {{\n"
            "  %one = arith.constant 1 : index\n  stream.return %count, %one, %one : index, index, index\n}"
            for name in self._kernels.values()
        ]
        kernels = [source.replace("@KERNEL", name, 1) for source, name in self._kernels.items()]
        body = [*exports, "builtin.module {", *kernels, *self._helpers.values(), "}"]
        executable = ["stream.executable private @tfc.kernels {", *body, "}"] if kernels else []
        return "\n".join([*executable, *self.functions, ""])


class HostFunction:
    """Checks the guards, and then launches kernels on tensors that IREE allocates and schedules."""

    def __init__(self, module: HostModule, graph: Graph) -> None:
        self._module = module
        self._graph = graph
        self._code = Code()
        self._size = SizeCalculator(self._code.integer, select)
        self._indices: dict[Dim, str] = {}
        self._tensors: dict[Buffer, tuple[str, str]] = {}  # The current SSA value, and its type with sizes.
        self._work: Dim = 0
        self._types = [node.type for node in graph.arguments]
        for condition in self._size.bind_arguments([type.shape for type in self._types], self._read_axis):
            self._code.emit(f"cf.assert {self._size.holds(condition)}, {_quoted(SIGNATURE_MESSAGE)}")
        for number, (failure, _) in enumerate(graph.assertions):
            if failure.holds:
                self._assert(self._size.holds(failure.holds), number, failure)
        self.arguments = [Buffer(type.dtype, type.size, is_output=False) for type in self._types]
        for i, (buffer, type) in enumerate(zip(self.arguments, self._types)):
            self._tensors[buffer] = f"%argument{i}", self._shaped(type.dtype, type.shape)

    def _read_axis(self, argument: int, axis: int) -> Register:
        size = self._code.assign(
            f"tensor.dim %argument{argument}, {self._index(axis)} : {_tensor(*self._types[argument])}"
        )
        return self._code.define(f"arith.index_cast {size} : index to i64", I64)

    def _index(self, dim: Dim) -> str:
        if dim not in self._indices:
            text = f"constant {dim} : index" if isinstance(dim, int) else f"index_cast {self._size(dim)} : i64 to index"
            self._indices[dim] = self._code.assign(f"arith.{text}")
        return self._indices[dim]

    def _shaped(self, dtype: np.dtype, shape: Shape) -> str:
        dynamic = [self._index(size) for size in shape if not isinstance(size, int)]
        return _tensor(dtype, shape) + (f"{{{', '.join(dynamic)}}}" if dynamic else "")

    def _assert(self, condition: Register, number: int, failure: Failure) -> None:
        self._code.emit(f"cf.assert {condition}, {_quoted(f'{FAILURE_PREFIX}{number}: {failure.message}')}")

    def constant(self, array: np.ndarray) -> Buffer:
        buffer = Buffer(array.dtype, array.size, is_output=False)
        # As bytes of a whole number of words, since IREE takes a repeated value for a fill of at most 64 bits.
        data = np.frombuffer(array.tobytes() or b"\0", np.uint8)
        type = _tensor(data.dtype, data.shape)
        self._tensors[buffer] = self._code.assign(f'arith.constant dense<"0x{data.tobytes().hex()}"> : {type}'), type
        return buffer

    def launch(self, launch: Launch) -> None:
        """An output that has been written before is updated in place."""
        parameters = [
            (self._size(dim).astype(I32 if type == "i32" else I64).name, type) for dim, type in launch.parameters
        ]
        updated = [buffer for buffer in launch.outputs if buffer in self._tensors]
        operands = [self._tensors[buffer] for buffer in launch.inputs + updated] + parameters
        types = [self._shaped(buffer.dtype, (buffer.size,)) for buffer in launch.outputs]
        results = [
            self._tensors[buffer][0] + type[type.rindex(">") + 1 :] if buffer in updated else type
            for buffer, type in zip(launch.outputs, types)
        ]
        names = [self._code.fresh_name() for _ in launch.outputs]
        kernel = f"@tfc.kernels::{self._module.kernel_name(launch)}[{self._index(launch.workgroups)}]"
        self._code.emit(
            f"{', '.join(names)} = flow.dispatch {kernel}({', '.join(name for name, _ in operands)})"
            f" : ({', '.join(type for _, type in operands)}) -> ({', '.join(results)})"
        )
        self._tensors.update(zip(launch.outputs, zip(names, types)))
        self._work = self._work + launch.work if len(dims.terms(self._work)) < _MAX_WORK_TERMS else _MUCH_WORK

    def _as_tensor(self, buffer: Buffer, type: TensorType) -> str:
        name, flat = self._tensors[buffer]
        return self._code.assign(f"flow.tensor.reshape {name} : {flat} -> {self._shaped(*type)}")

    def check(self, number: int, failure: Failure, condition: Buffer) -> None:
        scalar = self._as_tensor(condition, TensorType(BOOL, ()))
        self._assert(self._code.define(f"flow.tensor.load {scalar} : tensor<i1>", BOOL), number, failure)

    def finish(self, results: Sequence[Buffer], structure: Any) -> None:
        graph = self._graph
        outputs = [node.type for node in graph.results]
        values = ", ".join(self._as_tensor(buffer, type) for buffer, type in zip(results, outputs))
        result_types = ", ".join(_tensor(*type) for type in outputs)
        self._code.emit(f"util.return {values} : {result_types}" if results else "util.return")
        interface = Interface(self._types, outputs, [failure for failure, _ in graph.assertions], self._work, structure)
        arguments = ", ".join(f"%argument{i}: {_tensor(*type)}" for i, type in enumerate(self._types))
        reflection = f"iree.reflection = {{{REFLECTION_KEY} = {_quoted(interface.to_json())}}}"
        self._module.functions.append(
            f"util.func public @{_quoted(graph.name)}({arguments}) -> ({result_types}) attributes {{{reflection}}} {{\n"
            f"{self._code.text()}\n}}"
        )
