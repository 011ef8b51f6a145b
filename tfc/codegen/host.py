"""The host code of one function, which launches its kernels.

It is in IREE's `stream` dialect, with its memory already planned. From tensors, IREE would put all
results in one allocation, reuse no temporary whose size is symbolic, and take memory from a pool that maps
anything over 64 MB afresh on every call.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.graph import Graph
from tfc.codegen.host_module import HostModule
from tfc.codegen.kernel.arithmetic import maximum
from tfc.codegen.kernel.code import Code
from tfc.codegen.kernel.function import Launch
from tfc.codegen.kernel.register import I32, I64, Register, machine_type, select
from tfc.codegen.lowering.checks import SIGNATURE_MESSAGE
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.views import Buffer
from tfc.codegen.workspace import assign_slots, group_into_waves
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.encoding import CODECS
from tfc.ir.interface import FAILURE_PREFIX, REFLECTION_KEY, Failure, Interface
from tfc.ir.relations import at_most
from tfc.ir.types import TensorType, real_dtype

_MAX_WORK_TERMS = 64
_MUCH_WORK = 1 << 40


def _quoted(text: str) -> str:
    return str(CODECS["str"].encode(text))


def _element(dtype: np.dtype) -> str:
    return f"complex<{machine_type(real_dtype(dtype))}>" if dtype.kind == "c" else machine_type(dtype)


class _Resource(NamedTuple):
    name: str
    lifetime: str
    size: str

    @property
    def type(self) -> str:
        return f"!stream.resource<{self.lifetime}>{{{self.size}}}"

    @property
    def captured(self) -> str:
        """Its name inside the region of commands."""
        return f"%in{self.name[1:]}"


class HostFunction:
    """Checks the arguments and the guards, allocates, runs the launches, and then makes the checks on values."""

    def __init__(self, module: HostModule, graph: Graph) -> None:
        self._module = module
        self._graph = graph
        self._code = Code()
        self._size = SizeCalculator(self._code.integer, select)
        self._converted: dict[tuple[str, Dim], Any] = {}
        self._places: dict[Buffer, tuple[_Resource, str]] = {}
        self._constants: dict[Buffer, int] = {}
        self._launches: list[Launch] = []
        self._checks: list[tuple[int, Buffer]] = []
        self._types = [node.type for node in graph.arguments]
        self.arguments = [Buffer(type.dtype, type.size, is_output=False) for type in self._types]

    def constant(self, array: np.ndarray) -> Buffer:
        buffer = Buffer(array.dtype, array.size, is_output=False)
        self._constants[buffer] = self._module.constant_offset(array.tobytes())
        return buffer

    def launch(self, launch: Launch) -> None:
        """An output that has been written before is updated in place."""
        self._launches.append(launch)

    def check(self, number: int, condition: Buffer) -> None:
        self._checks.append((number, condition))

    def finish(self, results: Sequence[Buffer], structure: Any) -> None:
        graph, code = self._graph, self._code
        failures, outputs = [failure for failure, _ in graph.assertions], [node.type for node in graph.results]
        failures += self._buffer_limits()
        self._import_arguments(failures)
        waves = group_into_waves(self._launches)
        self._place_constants()
        self._place_temporaries(assign_slots(waves, results, [condition for _, condition in self._checks]))
        for buffer in results:
            self._places[buffer] = self._allocate("external", self._index(self._bytes(buffer))), self._index(0)
        flags = self._allocate("staging", self._index(4 * len(self._checks))) if self._checks else None
        ready = self._run(waves, flags)
        for position, (number, _) in enumerate(self._checks):
            assert flags is not None
            load = f"stream.resource.load {ready[flags]}[{self._index(4 * position)}] : {flags.type} -> i8"
            self._assert(code.define(load, np.dtype("u1")) != 0, number, failures[number])
        views = [self._export(ready, buffer, type) for buffer, type in zip(results, outputs)]
        view_types = ", ".join(["!hal.buffer_view"] * len(views))
        code.emit(f"util.return {', '.join(views)} : {view_types}" if views else "util.return")
        interface = Interface(self._types, outputs, failures, self._work(), structure)
        arguments = ", ".join(f"%argument{i}: !hal.buffer_view" for i in range(len(self._types)))
        attributes = f"iree.abi.stub, iree.reflection = {{{REFLECTION_KEY} = {_quoted(interface.to_json())}}}"
        self._module.functions.append(
            f"util.func public @{_quoted(graph.name)}({arguments}) -> ({view_types}) attributes {{{attributes}}} {{\n"
            f"{code.text()}\n}}"
        )

    def _bytes(self, buffer: Buffer) -> Dim:
        # Vulkan refuses to bind an empty buffer. The runtime gives an empty argument one element too.
        is_cpu = self._module.target.kind == "cpu"
        return buffer.bytes if is_cpu else dims.maximum(buffer.size, 1) * buffer.dtype.itemsize

    def _buffer_limits(self) -> list[Failure]:
        target = self._module.target
        sizes = dict.fromkeys(buffer.bytes for launch in self._launches for buffer in launch.inputs + launch.outputs)
        fits = [at_most(size, target.max_buffer_bytes) for size in sizes if target.max_buffer_bytes]
        message = f"an array or a temporary takes over {target.max_buffer_bytes} bytes, the limit for {target.arch}"
        return [Failure("LimitError", message, "Use smaller arrays.", None, r) for r in fits if not r.decide()]

    def _work(self) -> Dim:
        total: Dim = 0
        for launch in self._launches:
            total += launch.work
            if len(dims.terms(total)) > _MAX_WORK_TERMS:
                return _MUCH_WORK
        return total

    def _import_arguments(self, failures: Sequence[Failure]) -> None:
        code = self._code
        axes = [
            [self._read_axis(i, axis, size) for axis, size in enumerate(t.shape)] for i, t in enumerate(self._types)
        ]
        layout = code.assign("hal.encoding_type<dense_row_major> : i32")
        for i, type in enumerate(self._types):
            element = code.assign(f"hal.element_type<{_element(type.dtype)}> : i32")
            code.emit(
                f'hal.buffer_view.assert<%argument{i} : !hal.buffer_view> message("argument {i}")'
                f" shape([{', '.join(axes[i])}]) type({element}) encoding({layout})"
            )

        def axis_size(argument: int, axis: int) -> Register:
            return code.define(f"arith.index_cast {axes[argument][axis]} : index to i64", I64)

        for condition in self._size.bind_arguments([type.shape for type in self._types], axis_size):
            code.emit(f"cf.assert {self._size.holds(condition)}, {_quoted(SIGNATURE_MESSAGE)}")
        for number, failure in enumerate(failures):
            if failure.holds:
                self._assert(self._size.holds(failure.holds), number, failure)
        for i, (buffer, type) in enumerate(zip(self.arguments, self._types)):
            resource = _Resource(code.fresh_name(), "external", self._index(self._bytes(buffer)))
            source = f"%argument{i} : !hal.buffer_view -> {self._tensor(type)}"
            code.emit(f"{resource.name} = stream.tensor.import {source} in {resource.type}")
            self._places[buffer] = resource, self._index(0)

    def _read_axis(self, argument: int, axis: int, size: Dim) -> str:
        if isinstance(size, int):
            return self._index(size)
        return self._code.assign(f"hal.buffer_view.dim<%argument{argument} : !hal.buffer_view>[{axis}] : index")

    def _export(self, ready: dict[_Resource, str], buffer: Buffer, type: TensorType) -> str:
        resource = self._places[buffer][0]
        tensor = f"{ready[resource]} : {self._tensor(type)} in {resource.type}"
        return self._code.assign(f"stream.tensor.export {tensor} -> !hal.buffer_view")

    def _assert(self, condition: Register, number: int, failure: Failure) -> None:
        self._code.emit(f"cf.assert {condition}, {_quoted(f'{FAILURE_PREFIX}{number}: {failure.message}')}")

    def _allocate(self, lifetime: str, size: str) -> _Resource:
        resource = _Resource(self._code.fresh_name(), lifetime, size)
        self._code.emit(f"{resource.name} = stream.resource.alloc uninitialized : {resource.type}")
        return resource

    def _place_constants(self) -> None:
        if self._constants:
            name = self._code.assign("util.global.load immutable @tfc.constants : !stream.resource<constant>")
            resource = _Resource(name, "constant", self._index(self._module.constant_bytes))
            self._places |= {buffer: (resource, self._index(offset)) for buffer, offset in self._constants.items()}

    def _place_temporaries(self, slots: list[list[Buffer]]) -> None:
        """In one workspace. Its static slots come first, so that their offsets are constants."""
        offsets: dict[Buffer, str] = {}
        alignment, static_end, symbolic = self._module.alignment, 0, []
        for slot in slots:
            sizes = [self._bytes(buffer) for buffer in slot]
            if all(isinstance(size, int) for size in sizes):
                offsets |= dict.fromkeys(slot, self._index(static_end))
                static_end += -(-max(map(dims.estimate, sizes)) // alignment) * alignment
            else:
                symbolic.append((slot, dict.fromkeys(sizes)))
        end = self._size(static_end)
        for slot, distinct in symbolic:
            offsets |= dict.fromkeys(slot, self._as_index(end))
            end += (reduce(maximum, map(self._size, distinct)) + alignment - 1) & -alignment
        if slots:
            workspace = self._allocate("transient", self._as_index(end))
            self._places |= {buffer: (workspace, offset) for buffer, offset in offsets.items()}

    def _run(self, waves: list[list[Launch]], flags: _Resource | None) -> dict[_Resource, str]:
        """Record the commands and wait for them. Returns the names that resources have once they are written."""
        if not waves:
            return {}
        commands = []
        for wave in waves:
            dispatches = list(map(self._dispatch, wave))
            commands += dispatches if len(wave) == 1 else ["stream.cmd.concurrent {", *dispatches, "}"]
        for position, (_, condition) in enumerate(self._checks):
            assert flags is not None
            source, offset = self._places[condition]
            ends = f"{source.captured}[{offset}], {flags.captured}[{self._index(4 * position)}], {self._index(1)}"
            commands.append(f"stream.cmd.copy {ends} : {source.type} -> {flags.type}")
        staged = [] if flags is None else [flags]
        used = [*dict.fromkeys(resource for resource, _ in self._places.values()), *staged]
        captures = ", ".join(f"{resource.name} as {resource.captured}: {resource.type}" for resource in used)
        done = self._code.assign(
            "\n    ".join([f"stream.cmd.execute with({captures}) {{", *commands, "} => !stream.timepoint"])
        )
        # Every resource is awaited, since the workspace must outlive the commands too.
        names = [self._code.fresh_name() for _ in used]
        awaited = f"{', '.join(r.name for r in used)} : {', '.join(r.type for r in used)}"
        self._code.emit(f"{', '.join(names)} = stream.timepoint.await sync {done} => {awaited}")
        return dict(zip(used, names))

    def _dispatch(self, launch: Launch) -> str:
        words = [word.name for dim, count in launch.parameters for word in self._words(dim, count)]
        parameters = f"({', '.join(words)} : {', '.join(['i32'] * len(words))})" if words else ""
        bindings = []
        for access, buffers in (("ro", launch.inputs), ("rw", launch.outputs)):
            for buffer in buffers:
                resource, offset = self._places[buffer]
                bindings.append(
                    f"{access} {resource.captured}[{offset} for {self._index(self._bytes(buffer))}] : {resource.type}"
                )
        kernel = f"{self._module.kernel_reference(launch)}[{self._index(launch.workgroups)}]"
        return f"stream.cmd.dispatch {kernel}{parameters} {{ {', '.join(bindings)} }}"

    def _words(self, dim: Dim, count: int) -> list[Register]:
        if (key := (f"{count} words", dim)) not in self._converted:
            size = self._size(dim)
            self._converted[key] = [(size >> 32 if high else size).astype(I32) for high in range(count)]
        return self._converted[key]

    def _index(self, dim: Dim) -> str:
        if (key := ("index", dim)) not in self._converted:
            is_static = isinstance(dim, int)
            self._converted[key] = (
                self._code.assign(f"arith.constant {dim} : index") if is_static else self._as_index(self._size(dim))
            )
        return self._converted[key]

    def _as_index(self, size: Register) -> str:
        return self._code.assign(f"arith.index_cast {size} : i64 to index")

    def _tensor(self, type: TensorType) -> str:
        extents = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in type.shape)
        dynamic = [self._index(size) for size in type.shape if not isinstance(size, int)]
        return f"tensor<{extents}{_element(type.dtype)}>" + (f"{{{', '.join(dynamic)}}}" if dynamic else "")
