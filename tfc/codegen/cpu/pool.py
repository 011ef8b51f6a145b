"""Shares the parts of a launch between the caller's thread, which leads, and the helpers of a pool.

IREE's own threads would make the caller sleep, and each waking costs tens of microseconds, or at times a whole slice of
the scheduler. Here all claim parts one by one, so the leader never waits for a thread that has not taken one. It claims
from the front and the helpers from the back, so a part tends to stay in one core's cache from launch to launch.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from tfc.codegen.cpu.atomics import acquire, fetch_and, relax, release
from tfc.codegen.cpu.code import call
from tfc.codegen.cpu.jumps import address_of_function, as_callee, call_at, call_c, given
from tfc.codegen.cpu.pointers import Pointer, pointer_at, stack_array
from tfc.codegen.emit.code import Code, Variable
from tfc.codegen.emit.kernel import KernelCode
from tfc.codegen.emit.register import BOOL, I32, I64, Operand, Register, minimum
from tfc.codegen.plan.launch import POOL_SEAT
from tfc.codegen.toolchain.target import Target
from tfc.ir.pool import Helper, Pool, Seat

# One word counts the parts of a launch, and those that are claimed from either end.
_FIELD = 20
_MAX_PARTS = 1 << _FIELD - 1
# Addresses and words of one launch.
_MAX_ARGUMENTS = 128
# An idle helper looks so many times before it sleeps: some hundred microseconds, which bridge the gap to the next call.
_PATIENCE = 1 << 13
# After so many looks a thread offers its core to others. The one that it waits for may need just that core.
_TURN = 1 << 8
_LEAD, _HELP = "@lead", "@help"


def seat_of(code: KernelCode) -> Register:
    return code.wide_symbol(POOL_SEAT)


def thread_count(code: KernelCode) -> Register:
    """For choices that change no result."""
    count, seat = code.variable(1), seat_of(code)
    with code.when(seat != 0):
        count.value = pointer_at(seat, I64)[Seat.THREADS]
    return count.value


class Sharing:
    """The launches that one function shares."""

    def __init__(self, code: KernelCode, name: str) -> None:
        """No other function that IREE sees one kernel call may have that `name`."""
        self._code, self._name, self._arguments = code, name, stack_array(code, I64, _MAX_ARGUMENTS)
        self.helpers: dict[str, str] = {}

    def run(self, routine: str, parts: Register, local: Register, arguments: Sequence[Register]) -> None:
        code = self._code
        self.helpers |= _functions(code.target)
        job = seat_of(code), self._packed(routine, arguments), parts, local, self._arguments.address()
        self.helpers |= call_at(code, self._name, address_of_function(code, _LEAD), job, code.target)

    def run_alone(self, routine: str, local: Register, arguments: Sequence[Register]) -> None:
        """IREE does not see this call, so the routines that one function runs may share their helpers."""
        function, whole = self._packed(routine, arguments), (0, 1, local, self._arguments.address())
        self.helpers |= call_at(self._code, self._name, function, whole, self._code.target)

    def _packed(self, routine: str, arguments: Sequence[Register]) -> Register:
        """Gives the function that calls the routine with them."""
        for position, argument in enumerate(arguments):
            self._arguments[position] = argument.astype(I64)
        name = f"{routine}_unpacking"
        self.helpers[name] = _unpacking_function(name, routine, [argument.dtype == I32 for argument in arguments])
        return address_of_function(self._code, name)


def _unpacking_function(name: str, routine: str, are_words: Sequence[bool]) -> str:
    *group, packed = given(code := Code(), 4)
    call(code, routine, group + [pointer_at(packed, I64)[i].astype(I32 if x else I64) for i, x in enumerate(are_words)])
    return as_callee(code, name, 4)


@cache
def _functions(target: Target) -> dict[str, str]:
    leader, helper = _Member(_LEAD, target), _Member(_HELP, target)
    leader.lead(*given(leader, 5))
    helper.help(pointer_at(Register(helper, "%record", I64), I64))
    own = {_HELP: helper.as_helper(f"{_HELP}(%record: i64)"), _LEAD: as_callee(leader, _LEAD, 5)}
    return helper.helpers | leader.helpers | own


class _Member(Code):
    def __init__(self, name: str, target: Target) -> None:
        super().__init__()
        self._name, self._target, self.helpers = name[1:], target, dict[str, str]()

    def lead(self, seat: Register, function: Register, parts: Register, local: Register, arguments: Register) -> None:
        """While another caller has the pool, this one works alone."""
        words, has_pool = pointer_at(seat, I64), self.variable(self.constant(False, BOOL))
        with self.when((seat != 0) & (parts > 1)), self.when(words[Seat.POOL] != 0):
            has_pool.value = fetch_and("xchg", pointer_at(words[Seat.POOL], I64) + Pool.IS_TAKEN, 1) == 0
        with self.when(has_pool.value) as otherwise:
            pool, parts = pointer_at(words[Seat.POOL], I64), minimum(parts, _MAX_PARTS)
            pool[Pool.FUNCTION], pool[Pool.ARGUMENTS] = function, arguments
            release(pool + Pool.DONE, 0)
            release(pool + Pool.CLAIMS, parts << 2 * _FIELD)
            for number in self.range(0, pool[Pool.UNSTARTED]):
                words[Seat.IS_HOST], pool[Pool.UNSTARTED] = self.integer(1), self.integer(0)
                self._call_c(pool[Pool.START], address_of_function(self, _HELP), _record(pool, number).address())
            idle = self.variable(0)
            with self.repeat_while(lambda: acquire(pool + Pool.DONE) < parts):
                self._take_part(pool, local, idle, is_leader=True)
            release(pool + Pool.IS_TAKEN, 0)
            otherwise()
            self.helpers |= call_at(self, self._name, function, (0, 1, local, arguments), self._target)

    def help(self, record: Pointer) -> None:
        pool, idle = pointer_at(record[Helper.POOL], I64), self.variable(0)
        with self.repeat_while(lambda: self.constant(True, BOOL)):
            self._take_part(pool, record[Helper.LOCAL], idle, is_leader=False)
            with self.when(idle.value == _PATIENCE):
                fetch_and("_or", pool + Pool.SLEEPERS, record[Helper.BIT])
                self._call_c(pool[Pool.ACQUIRE], record[Helper.LOCK], 1)
                idle.value = 0

    def _take_part(self, pool: Pointer, local: Register, idle: Variable, is_leader: bool) -> None:
        """`idle` counts the looks since one was free."""
        front, back, parts = _fields(acquire(pool + Pool.CLAIMS))
        with self.when(front + back < parts) as otherwise:
            idle.value = 0
            # The claim may fall on a later launch than the one just seen. While it is held, no other is posted.
            front, back, parts = _fields(fetch_and("add", pool + Pool.CLAIMS, 1 if is_leader else 1 << _FIELD))
            with self.when(front + back < parts):
                self._wake(pool, minimum(parts - front - back - 1, 2))
                arguments = front if is_leader else parts - 1 - back, parts, local, pool[Pool.ARGUMENTS]
                self.helpers |= call_at(self, self._name, pool[Pool.FUNCTION], arguments, self._target)
                fetch_and("add", pool + Pool.DONE, 1)
            otherwise()
            relax(self, self._target)
            idle.value += 1
            with self.when(idle.value % _TURN == 0):
                self._call_c(pool[Pool.YIELD])

    def _wake(self, pool: Pointer, count: Register) -> None:
        """Each that is woken wakes others in turn."""
        for _ in self.range(0, count):
            with self.when((sleepers := acquire(pool + Pool.SLEEPERS)) != 0):
                bit = sleepers & -sleepers
                with self.when(fetch_and("_and", pool + Pool.SLEEPERS, ~bit) & bit != 0):
                    self._call_c(pool[Pool.RELEASE], _record(pool, bit.apply("math.cttz"))[Helper.LOCK])

    def _call_c(self, function: Register, *arguments: Operand) -> None:
        self.helpers |= call_c(self, self._name, function, arguments, self._target)


def _record(pool: Pointer, number: Register) -> Pointer:
    return pool + Pool.HELPERS + number * len(Helper)


def _fields(claims: Register) -> list[Register]:
    return [claims >> shift & (1 << _FIELD) - 1 for shift in (0, _FIELD, 2 * _FIELD)]
