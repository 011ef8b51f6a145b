"""Writes host code in IREE's `stream` dialect: arguments, memory, blocks and assertions.

From tensors, IREE would put all results in one allocation, reuse no temporary whose size is symbolic, and take
memory from a pool that maps anything over 64 MB afresh on every call. So tfc plans the memory itself.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import split_words
from tfc.codegen.emit.register import I64, Register, machine_type, select
from tfc.codegen.host import fuel, support
from tfc.codegen.host.module import HostModule
from tfc.codegen.host.workspace import is_static, laid_end_to_end
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import Allocation, Slot
from tfc.codegen.plan.phases import Function
from tfc.codegen.sizes import SizeCalculator
from tfc.ir.dims import Dim
from tfc.ir.encoding import CODECS
from tfc.ir.interface import MAX_SHOWN
from tfc.ir.relations import Relation
from tfc.ir.types import TensorType, real_dtype

T = TypeVar("T")
# Below this, spare room matters less than the time of a copy.
_SMALL_BYTES = 8 << 20


def quoted(text: str) -> str:
    return str(CODECS["str"].encode(text))


def _element(dtype: np.dtype) -> str:
    return f"complex<{machine_type(real_dtype(dtype))}>" if dtype.kind == "c" else machine_type(dtype)


class Resource:
    def __init__(self, name: str, lifetime: str, size: str) -> None:
        # It gets a new name each time that commands on it are awaited.
        self.name = name
        self.size = size
        self.type = f"!stream.resource<{lifetime}>{{{size}}}"
        self.captured = f"%in{name[1:]}"
        # Its bytes, from its allocation to its first use.
        self.unused: int | Register | None = None


class Place(NamedTuple):
    resource: Resource
    offset: str


class HostCode(Code, ABC):
    # The types of what every block and every callee is handed, and hands on.
    state_types: Sequence[str] = ()

    def __init__(self, module: HostModule) -> None:
        super().__init__()
        self.size = SizeCalculator(self.integer, select)
        self.places: dict[Buffer, Place] = {}
        self.is_in_loop = False
        self.state: list[str] = []
        self._module, self._backend = module, module.backend
        self._converted: dict[Hashable, Any] = {}

    def check_arguments(self, types: Sequence[TensorType]) -> list[Relation]:
        """Check dtypes, ranks and static sizes. Returns what must hold of the other sizes."""
        axes = [[self._read_axis(i, axis, size) for axis, size in enumerate(t.shape)] for i, t in enumerate(types)]
        layout = self.assign("hal.encoding_type<dense_row_major> : i32")
        for i, type in enumerate(types):
            element = self.assign(f"hal.element_type<{_element(type.dtype)}> : i32")
            self.emit(
                f'hal.buffer_view.assert<%argument{i} : !hal.buffer_view> message("argument {i}")'
                f" shape([{', '.join(axes[i])}]) type({element}) encoding({layout})"
            )

        def axis_size(argument: int, axis: int) -> Register:
            return self.define(f"arith.index_cast {axes[argument][axis]} : index to i64", I64)

        return self.size.bind_arguments([type.shape for type in types], axis_size)

    def _read_axis(self, argument: int, axis: int, size: Dim) -> str:
        if isinstance(size, int):
            return self._index(size)
        return self.assign(f"hal.buffer_view.dim<%argument{argument} : !hal.buffer_view>[{axis}] : index")

    def require(self, condition: Register, message: str, shown: Sequence[Register] = ()) -> None:
        if shown:
            values = [*shown, *[self.integer(0)] * (MAX_SHOWN - len(shown))]
            self.emit(f"util.call @tfc.show({', '.join(map(str, values))}) : ({', '.join(['i64'] * MAX_SHOWN)}) -> ()")
        self.emit(f"cf.assert {condition}, {quoted(message)}")

    def call_support(self, definition: str, name: str, *arguments: Register) -> Register:
        self._module.support.add(definition)
        types = ", ".join(argument.type for argument in arguments)
        return self.define(f"util.call {name}({', '.join(map(str, arguments))}) : ({types}) -> i64", I64)

    def fuel_for_loop(self) -> Register:
        if self.is_in_loop:
            return self.spend(self.integer(0))
        return self.call_support(fuel.DEFINITIONS, fuel.FILL) * self._backend.speedup

    def spend(self, cost: Register) -> Register:
        """Gives the fuel that is left, as work. Python's signal handlers may run here, and end the call."""
        return self.call_support(fuel.DEFINITIONS, fuel.SPEND, cost // self._backend.speedup) * self._backend.speedup

    @contextmanager
    def loop_body(self) -> Iterator[None]:
        outer, self.is_in_loop = self.is_in_loop, True
        yield
        self.is_in_loop = outer

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Around code that may not run: nothing that it defines is used after it."""
        places, converted, state = dict(self.places), dict(self._converted), self.state
        names = {place.resource: place.resource.name for place in places.values()}
        with self.size.scope():
            yield
        self.places, self._converted, self.state = places, converted, state
        for resource, name in names.items():
            resource.name = name

    def fresh_label(self) -> str:
        return f"^block{self.fresh_name()[1:]}"

    def only_if(self, condition: Register) -> str:
        """What follows runs if `condition` holds. Returns the label of the block that runs otherwise."""
        then, otherwise = self.fresh_label(), self.fresh_label()
        self.emit(f"cf.cond_br {condition}, {then}, {otherwise}")
        self.start_other(then)
        return otherwise

    def start_other(self, label: str) -> None:
        """A block that only a condition leads to."""
        self.emit(f"{label}:")

    def _block_types(self, sizes: int, buffers: int) -> list[str]:
        return [*self.state_types, *["i64"] * sizes, *["!stream.resource<external>", "index"] * buffers]

    def jump(self, label: str, sizes: Sequence[Dim], buffers: Sequence[Buffer]) -> None:
        """Each of `buffers` is alone in its resource."""
        resources = [self.places[buffer].resource for buffer in buffers]
        names = [
            *self.state,
            *(self.size(size).name for size in sizes),
            *(x for r in resources for x in (r.name, r.size)),
        ]
        types = ", ".join(self._block_types(len(sizes), len(buffers)))
        self.emit(f"cf.br {label}({', '.join(names)} : {types})" if names else f"cf.br {label}")

    def start_block(self, label: str, symbols: Sequence[Dim], buffers: Sequence[Buffer]) -> None:
        """One that jumps lead to."""
        declared = {self.fresh_name(): type for type in self._block_types(len(symbols), len(buffers))}
        self.emit(f"{label}({', '.join(map(': '.join, declared.items()))}):" if declared else f"{label}:")
        names = iter(declared)
        self.state = [next(names) for _ in self.state_types]
        for symbol in symbols:
            self.size.define(symbol, Register(self, next(names), I64))
        for buffer in buffers:
            self.places[buffer] = Place(Resource(next(names), "external", next(names)), self._index(0))

    def grow(self, old: Buffer, new: Buffer) -> None:
        """Give `new` the memory of `old`. That grows by a factor, so the copies take constant time per step."""
        self.places[new] = self.places[old]
        source, end = self.places[old].resource, self.fresh_label()
        capacity, needed = (
            self.define(f"arith.index_cast {source.size} : index to i64", I64),
            self.size(self._backend.bytes_of(new)),
        )
        has_room = self.only_if(capacity < needed)
        with self.scope():
            wanted = select(needed < _SMALL_BYTES, 4 * needed, 2 * needed)
            self._copy(source, larger := self._allocate_about("external", wanted), self._length(old))
            self.places[new] = Place(larger, self._index(0))
            self.jump(end, (), [new])
        self.start_other(has_room)
        self.jump(end, (), [new])
        self.start_block(end, (), [new])

    def import_view(self, view: str, buffer: Buffer, type: TensorType) -> None:
        resource = Resource(self.fresh_name(), "external", self._length(buffer))
        source = f"{view} : !hal.buffer_view -> {self._tensor(type)}"
        self.emit(f"{resource.name} = stream.tensor.import {source} in {resource.type}")
        self.places[buffer] = Place(resource, self._index(0))

    def export(self, buffer: Buffer, type: TensorType) -> str:
        resource = self.places[buffer].resource
        return self.assign(
            f"stream.tensor.export {resource.name} : {self._tensor(type)} in {resource.type} -> !hal.buffer_view"
        )

    def place_constants(self, constants: Iterable[Buffer]) -> None:
        if offsets := {b: self._module.constant_offset(b.constant) for b in constants if b.constant is not None}:
            name = self.assign("util.global.load immutable @tfc.constants : !stream.resource<constant>")
            resource = Resource(name, "constant", self._index(self._module.constant_bytes))
            self.places |= {buffer: Place(resource, self._index(offset)) for buffer, offset in offsets.items()}

    def place_alone(self, buffer: Buffer) -> None:
        size = self._backend.bytes_of(buffer)
        resource = self._allocate_for("external", size if isinstance(size, int) else self.size(size))
        self.places[buffer] = Place(resource, self._index(0))

    def place_temporaries(self, slots: list[Slot]) -> None:
        """In two workspaces. That of the static slots is the same at every call, so the allocator has it ready."""
        for wanted in (True, False):
            if chosen := [slot for slot in slots if is_static(slot, self._backend) == wanted]:
                self._place_together(chosen)

    def _place_together(self, slots: list[Slot]) -> Any:
        """Gives the bytes that they take."""
        offsets, end = laid_end_to_end(slots, self.size, self._backend)
        workspace = self._allocate_for("transient", end)
        for first, *others in slots:
            offset = offsets[first]
            place = Place(workspace, self._index(offset) if isinstance(offset, int) else self._as_index(offset))
            self.places |= dict.fromkeys((first, *others), place)
        return end

    def run_whole(self, function: Function, allocation: Allocation) -> dict[Buffer, Register] | None:
        """As `run`, for the only phase of a public function, with its workspace. None unless one kernel can do it."""
        return None

    def _allocate_for(self, lifetime: str, size: int | Register) -> Resource:
        return self._allocate_exactly(lifetime, size) if isinstance(size, int) else self._allocate_about(lifetime, size)

    def _allocate_about(self, lifetime: str, size: Register) -> Resource:
        """The allocators reuse only exact sizes, and new memory is slow. So sizes that vary fall into classes."""
        return self._allocate_exactly(lifetime, self.call_support(support.ROUNDING_UP, support.SIZE_CLASS, size))

    def _allocate_exactly(self, lifetime: str, size: int | Register) -> Resource:
        resource = self._allocate(lifetime, self._index(size) if isinstance(size, int) else self._as_index(size))
        resource.unused = size
        return resource

    def _allocate(self, lifetime: str, size: str) -> Resource:
        resource = Resource(self.fresh_name(), lifetime, size)
        self.emit(f"{resource.name} = stream.resource.alloc uninitialized : {resource.type}")
        return resource

    @abstractmethod
    def run(
        self, waves: list[list[Launch]], scalars: list[Buffer], results: Sequence[Buffer] = ()
    ) -> dict[Buffer, Register]:
        """Returns the values that `scalars`, which are int64 or boolean, have after the launches.

        If those end a public function, it has these `results`.
        """

    @abstractmethod
    def _copy(self, source: Resource, target: Resource, length: str) -> None: ...

    def begin(self) -> None:
        """Before the first launch of a public function, and after a call to the host."""

    def drain(self) -> None:
        """Before anything else may look at the buffers: all launches so far have then ended."""

    def _memory(self, resource: Resource) -> str:
        whole = f"{resource.name} : tensor<?xi8>{{{resource.size}}} in {resource.type}"
        return self.assign(f"stream.tensor.export {whole} -> !hal.buffer")

    def _load(self, place: Place, dtype: np.dtype) -> Register:
        unit = np.dtype(f"i{dtype.itemsize}")
        # IREE takes a load for pure. Between barriers it neither merges it with an earlier one nor moves it.
        memory = self.assign(f"util.optimization_barrier {self._memory(place.resource)} : !hal.buffer")
        value = self.assign(f"hal.buffer.load<{memory} : !hal.buffer>[{place.offset}] : {machine_type(unit)}")
        return self.define(f"util.optimization_barrier {value} : {machine_type(unit)}", unit).astype(dtype)

    def _parameters(self, launch: Launch) -> list[str]:
        return [
            word.name
            for dim, count in self._backend.dispatched(launch).given(launch)
            for word in self._words(dim, count)
        ]

    def _length(self, buffer: Buffer) -> str:
        return self._index(self._backend.bytes_of(buffer))

    def _once(self, key: Hashable, write: Callable[[], T]) -> T:
        if key not in self._converted:
            self._converted[key] = write()
        return self._converted[key]

    def _words(self, dim: Dim, count: int) -> list[Register]:
        return self._once((count, dim), lambda: split_words(self.size(dim), count))

    def _index(self, dim: Dim) -> str:
        if isinstance(dim, int):
            return self._constant(f"{dim} : index", I64, 1).name
        return self._once(("index", dim), lambda: self._as_index(self.size(dim)))

    def _as_index(self, size: Register) -> str:
        return self.assign(f"arith.index_cast {size} : i64 to index")

    def _tensor(self, type: TensorType) -> str:
        extents = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in type.shape)
        dynamic = [self._index(size) for size in type.shape if not isinstance(size, int)]
        return f"tensor<{extents}{_element(type.dtype)}>" + (f"{{{', '.join(dynamic)}}}" if dynamic else "")
