"""Host code for a GPU. Launches are recorded across phases, steps and calls, and submitted when a value is needed.

Each submission costs a wait. The `stream` dialect submits at every branch, so these commands are written in `hal`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tfc.codegen.emit.kernel import GRID_WIDTH
from tfc.codegen.emit.register import I64, Register, ceildiv, maximum, minimum
from tfc.codegen.host import mirror
from tfc.codegen.host.code import HostCode, Place, Resource
from tfc.codegen.plan.launch import Launch, costs
from tfc.codegen.plan.layouts import Buffer
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_MIRRORED, THRIFT_FUNCTION

# Recorded commands hold on to their buffers, and Ctrl-C waits for them. So they are also submitted when their burden,
# the bytes allocated for them plus their cycles, reaches this.
_MAX_BURDEN = 1 << 28
# That of one allocation, however small. The allocator searches its free buffers one by one.
_LEAST_BURDEN = 1 << 18

_COMMANDS = "!hal.command_buffer"
_DEVICE = "stream.context.resolve : !hal.device"
_OPEN, _SUBMIT, _SUBMIT_FROM = "@tfc.open", "@tfc.submit", "@tfc.submit_from"
_DEFINITIONS = f"""util.global private mutable @tfc.max_burden = {_MAX_BURDEN} : i64
util.func public @{THRIFT_FUNCTION}() attributes {{iree.abi.stub}} {{
  %least = arith.constant 1 : i64
  util.global.store %least, @tfc.max_burden : i64
  util.return
}}
util.func private {_OPEN}() -> {_COMMANDS} attributes {{inlining_policy = #util.inline.never}} {{
  %device = {_DEVICE}
  %any = arith.constant -1 : i64
  %commands = hal.command_buffer.create device(%device : !hal.device) mode(OneShot) categories("Transfer|Dispatch")
      affinity(%any) : {_COMMANDS}
  util.return %commands : {_COMMANDS}
}}
util.func private {_SUBMIT}(%commands: {_COMMANDS}, %burden: i64) attributes {{inlining_policy = #util.inline.never}} {{
  %zero = arith.constant 0 : i64
  %is_empty = arith.cmpi eq, %burden, %zero : i64
  cf.cond_br %is_empty, ^end, ^submit
^submit:
  %device = {_DEVICE}
  %any = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  %now = util.null : !hal.fence
  hal.command_buffer.finalize<%commands : {_COMMANDS}>
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any) wait(%now) signal(%done) commands(%commands)
      flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "failed to wait for the device"
  cf.br ^end
^end:
  util.return
}}
util.func private {_SUBMIT_FROM}(%least: i64, %commands: {_COMMANDS}, %burden: i64) -> ({_COMMANDS}, i64)
    attributes {{inlining_policy = #util.inline.never}} {{
  %is_due = arith.cmpi uge, %burden, %least : i64
  cf.cond_br %is_due, ^submit, ^keep
^submit:
  %zero = arith.constant 0 : i64
  util.call {_SUBMIT}(%commands, %burden) : ({_COMMANDS}, i64) -> ()
  %next = util.call {_OPEN}() : () -> {_COMMANDS}
  util.return %next, %zero : {_COMMANDS}, i64
^keep:
  util.return %commands, %burden : {_COMMANDS}, i64
}}"""


class DeferredCode(HostCode):
    # The open command buffer, and its burden. They are values and not globals, so that a failure frees them.
    state_types = (_COMMANDS, "i64")

    def begin(self) -> None:
        self._module.support.add(_DEFINITIONS)
        self.state = [self.assign(f"util.call {_OPEN}() : () -> {_COMMANDS}"), self.integer(0).name]

    def drain(self) -> None:
        self.emit(f"util.call {_SUBMIT}({', '.join(self.state)}) : ({_COMMANDS}, i64) -> ()")

    def run(
        self, waves: list[list[Launch]], scalars: list[Buffer], results: Sequence[Buffer] = ()
    ) -> dict[Buffer, Register]:
        for wave in waves:
            for launch in wave:
                self._dispatch(launch)
            self._barrier()
        cycles = costs((launch for wave in waves for launch in wave), self._backend.dispatch_cycles)
        self._bear([sum(map(self.size, cycles), self.integer(0)) // self._backend.speedup])
        self._bear(self._offer(result, 1 << position) for position, result in enumerate(results[:MAX_MIRRORED]))
        places = self._stage(scalars) if scalars else {}
        if waves or scalars:
            self._submit_from(
                self.integer(1).name if scalars else self.assign("util.global.load @tfc.max_burden : i64")
            )
        return {buffer: self._load(place, buffer.dtype) for buffer, place in places.items()}

    def _offer(self, result: Buffer, bit: int) -> Register:
        self._module.support.add(mirror.DEFINITIONS)
        memory = self._memory(self.places[result].resource)
        operands = f"{self.state[0]}, {memory}, {self._index(result.bytes)}, {self.integer(bit)}"
        signature = f"({_COMMANDS}, !hal.buffer, index, i64) -> i64"
        return self.define(f"util.call {mirror.OFFER}({operands}) : {signature}", I64)

    def _stage(self, scalars: list[Buffer]) -> dict[Buffer, Place]:
        """Where the host can read them, once the commands have run."""
        staging = self._allocate("staging", self._index(8 * len(scalars)))
        places = {buffer: Place(staging, self._index(8 * position)) for position, buffer in enumerate(scalars)}
        for buffer, place in places.items():
            self._record_copy(self.places[buffer], place, self._length(buffer))
        self._barrier()
        return places

    def _submit_from(self, burden: str) -> None:
        types, operands = ", ".join(self.state_types), ", ".join([burden, *self.state])
        self.state = [self.fresh_name() for _ in self.state]
        self.emit(f"{', '.join(self.state)} = util.call {_SUBMIT_FROM}({operands}) : (i64, {types}) -> ({types})")

    def _bear(self, burdens: Iterable[Register]) -> None:
        commands, burden = self.state
        self.state = [commands, sum(burdens, Register(self, burden, I64)).name]

    def _allocate(self, lifetime: str, size: str) -> Resource:
        self._bear([maximum(self.define(f"arith.index_cast {size} : index to i64", I64), _LEAST_BURDEN)])
        return super()._allocate(lifetime, size)

    def _record(self, command: str, operands: str) -> None:
        self.emit(f'hal.command_buffer.{command}<{self.state[0]} : {_COMMANDS}> {operands} flags("None")')

    def _barrier(self) -> None:
        before, after = "Dispatch|Transfer|CommandRetire", "CommandIssue|Dispatch|Transfer"
        self._record("execution_barrier", f'source("{before}") target("{after}")')

    def _record_copy(self, source: Place, target: Place, length: str) -> None:
        first, second = (f"({self._memory(resource)} : !hal.buffer)[{at}]" for resource, at in (source, target))
        self._record("copy_buffer", f"source{first} target{second} length({length})")

    def _copy(self, source: Resource, target: Resource, length: str) -> None:
        self._record_copy(Place(source, self._index(0)), Place(target, self._index(0)), length)
        self._barrier()

    def _memory(self, resource: Resource) -> str:
        return self._once(("memory", resource.name), lambda: super(DeferredCode, self)._memory(resource))

    def _grid(self, workgroups: Dim) -> str:
        """IREE skips a dispatch whose three counts are all 0."""
        count = self.size(workgroups)
        counts = minimum(count, GRID_WIDTH), ceildiv(count, GRID_WIDTH), minimum(count, 1)
        return ", ".join(map(self._as_index, counts))

    def _kernel(self, executable: str, name: str) -> str:
        device = self._once("device", lambda: self.assign(_DEVICE))
        lookup = f"hal.executable.lookup device({device} : !hal.device) executable({executable}) : !hal.executable"
        target = f"target({self._once(executable, lambda: self.assign(lookup))} : !hal.executable)"
        function = f"function({executable}::@{self._backend.variant}::{name})"
        return f"{target}[{self.assign(f'hal.executable.lookup.function {target} {function} : i64')}]"

    def _dispatch(self, launch: Launch) -> None:
        for prelude in self._backend.preludes(launch):
            self._dispatch(prelude)
            self._barrier()
        symbols = self._module.kernel_symbols(self._backend.dispatched(launch))
        kernel = self._once(symbols, lambda: self._kernel(*symbols))
        grid = self._once(("grid", launch.workgroups), lambda: self._grid(launch.workgroups))
        words = self._parameters(launch)
        bindings = [
            f"({self._memory(self.places[b].resource)} : !hal.buffer)[{self.places[b].offset}, {self._length(b)}]"
            for b in launch.buffers[: self._backend.max_bindings]
        ]
        constants = f" constants([{', '.join(words)}])" * bool(words)
        self._record("dispatch", f"{kernel} workgroups([{grid}]){constants} bindings([{', '.join(bindings)}])")
