"""All that differs between targets. The stages ask a `Backend`, and never which one they have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from tfc.codegen.graph.nodes import Dot, Put
from tfc.codegen.plan.estimates import Estimates
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Loop, Read, Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir.dims import Dim, maximum
from tfc.ir.interface import HostCall
from tfc.ir.types import Axes, TensorType


class Factor(NamedTuple):
    type: TensorType
    place: Stored
    is_conjugated: bool


class Whole(NamedTuple):
    """A function that is launches and then checks, with no work for the host between them."""

    arguments: list[Buffer]
    results: list[Buffer]
    launches: list[Launch]
    reads: list[Read]
    # Each is bytes, in which buffers lie.
    constants: Buffer
    constant_offsets: dict[Buffer, int]
    workspace: Buffer
    # The first holds one word for the kernel's own use.
    slots: list[list[Buffer]]
    # Temporaries, with the results that they live in.
    lodgers: dict[Buffer, Buffer]


class Backend(ABC):
    # The offsets of buffers are multiples of this, and each has at least so many elements.
    alignment: int
    least_elements: int
    # Whether its memory is the host's. Then launches run at once, and scalars are read in place.
    shares_memory: bool
    # Work is counted in cycles of a CPU. A dispatch takes so many beside its work, and the device is so much faster.
    dispatch_cycles: int
    speedup = 1
    # Computing a value again is cheaper than a trip through memory while it costs about this many additions.
    repeatable_cost = 6
    # The most launches that may run at the same time. Those that are far apart would cost the cache their buffers.
    widest_wave = 8
    # The buffers that one dispatch binds, if a kernel may have more.
    max_bindings: int | None = None
    # IREE's name for the compiled form of an executable, where host code has to spell it.
    variant: str
    # Whether an elementwise result may take the buffer of an operand.
    overwrites_operands: bool
    # Whether the windows of a scatter are sorted by destination first.
    sorts_scatters: bool
    # Whether the kernel of a reduction can go on with a nest over its results.
    continues_reductions = False
    # Whether all kernels go in one executable, and whether those of one executable need equally many parameters.
    links_kernels = True
    pads_parameters = False
    # The scalar types that a device may lack.
    optional_types: Sequence[str] = ()
    # Makes the empty function that a kernel fills.
    code: Callable[..., Any]

    def __init__(self, target: Target) -> None:
        self.target = target
        self._written: dict[tuple[Hashable, str], Any] = {}

    def bytes_of(self, buffer: Buffer) -> Dim:
        least = self.least_elements
        return maximum(buffer.size, least) * buffer.dtype.itemsize if least else buffer.bytes

    def write(self, launch: Launch, scope: str = "") -> Any:
        """The source of its kernel. The names of its helpers end in `scope`."""
        if (key := (launch.kernel, scope)) not in self._written:
            if (alike := (launch.kernel.identity(launch.buffers), scope)) not in self._written:
                self._written[alike] = launch.kernel.write(self.code(self, launch.inputs, launch.outputs, scope))
            self._written[key] = self._written[alike]
        return self._written[key]

    def dispatched(self, launch: Launch) -> Any:
        """The source of what the host dispatches for it."""
        return self.write(launch)

    def mark(self, code: Any, launch: Launch | None) -> None:
        """Called where `code` starts a launch, and with None where it goes back to the host. A profile writes here."""
        return

    @abstractmethod
    def gains_from(self, merged: Nest, parts: Sequence[Nest]) -> bool:
        """Whether one kernel with several results costs less than a kernel for each part."""

    @abstractmethod
    def run_nest(self, nest: Nest) -> list[Launch]: ...

    @abstractmethod
    def scatter(self, nest: Nest, put: Put) -> list[Launch]:
        """The nest gives offsets and updates."""

    @abstractmethod
    def sort(
        self, type: TensorType, axis: int, keys: Stored, values: Stored | None = None
    ) -> tuple[list[Launch], Stored]:
        """Of operands in row-major order."""

    def preludes(self, launch: Launch) -> list[Launch]:
        """What must run just before it, to tell its kernel of the buffers that it cannot bind."""
        return []

    def advice_for(self, memory: Buffer) -> list[Launch]:
        """What should run on a new allocation, of bytes, before its first use."""
        return []

    def in_one_launch(self, whole: Whole) -> Launch | None:
        return None

    def batched(self, launches: list[Launch], workspaces: Mapping[Buffer, Sequence[list[Buffer]]]) -> list[Launch]:
        """Fewer launches that do the same. `workspaces` has the slots of some allocations, by their bytes."""
        return launches

    def run_loop(self, loop: Loop, estimates: Estimates) -> list[Statement]:
        return [loop]

    def has_contraction(self, dot: Dot, x: TensorType, y: TensorType) -> bool:
        """Otherwise it becomes a nest."""
        return False

    def contract(
        self, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None
    ) -> tuple[list[Launch], Stored]:
        """`order` is that of the result's axes, if it is fixed."""
        raise NotImplementedError

    def has_routine(self, call: HostCall) -> bool:
        """Otherwise the host is called, which ends the phase and costs far more."""
        return False

    def call_routine(self, call: HostCall, operands: Sequence[Stored]) -> tuple[list[Statement], list[Stored]]:
        raise NotImplementedError
