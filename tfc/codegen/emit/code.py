"""The body of one kernel, written imperatively in Python and printed as `arith`, `scf` and `vector` ops.

total = code.variable(code.constant(0, F64))
for i in code.range(0, n):          # runs once in Python, n times in the kernel
    total.value += x.load(i)
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfc.codegen.emit.register import BOOL, I64, Operand, Register, machine_type, unify


def _literal(value: Any, dtype: np.dtype) -> str:
    if dtype == BOOL:
        return "true" if value else "false"
    if dtype.kind == "f":
        return "0x" + np.array(value, dtype.newbyteorder(">")).tobytes().hex().upper()
    return str(int(value))


class Variable:
    """A mutable register. `Code` threads it through loops and branches as SSA values."""

    def __init__(self, initial: Register) -> None:
        self.current = initial
        self.depth = len(initial.code.regions)

    @property
    def value(self) -> Register:
        self.current.code.bring_inside(self)
        return self.current

    @value.setter
    def value(self, new: Operand) -> None:
        self.current = unify(self.value, new)[1]


class _Region:
    """An open loop or branch. It is written as a whole at its end, when the variables that it uses are known."""

    def __init__(self, is_loop: bool) -> None:
        # The lines of its body, or of each of its two.
        self.parts: list[list[str]] = [[]]
        self.is_loop = is_loop
        self.entering: dict[Variable, Register] = {}
        self.inside: dict[Variable, Register] = {}

    @property
    def types(self) -> str:
        return ", ".join(register.type for register in self.entering.values())

    @property
    def bindings(self) -> str:
        return ", ".join(f"{self.inside[variable]} = {outer}" for variable, outer in self.entering.items())

    def listing(self, values: Mapping[Variable, Register]) -> str:
        """The variables' `values`, with their types, or those with which they entered."""
        names = ", ".join(str(values.get(variable, outer)) for variable, outer in self.entering.items())
        return f" {names} : {self.types}" if names else ""

    def current(self) -> dict[Variable, Register]:
        return {variable: variable.current for variable in self.entering}


class Code:
    """Collects the lines of one function."""

    # Whether the target has a multiply-add that is sure to round only once.
    has_fma = True

    def __init__(self) -> None:
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._constants: dict[str, str] = {}
        self._numbers = itertools.count(1)
        self.regions: list[_Region] = []

    def write_into(self, other: Code) -> None:
        """From now on, wherever `other` would write."""
        self._entry, self._lines, self._constants = other._entry, other._lines, other._constants
        self._numbers, self.regions = other._numbers, other.regions

    def text(self) -> str:
        return "\n".join("  " + line for line in self._entry + self._lines)

    def as_helper(self, header: str, result: Register | None = None) -> str:
        """IREE runs its dozens of passes over every `func.func`, and leaves LLVM's functions to the last of them.

        From each public function it walks the calls, and takes one that it reaches on two paths for a recursion.
        """
        returned = "" if result is None else f" {result} : {result.type}"
        signature, _, others = header.removesuffix("}").partition(" attributes {")
        attributes = ", ".join(filter(None, ['sym_visibility = "private"', others]))
        return (
            f"llvm.func internal {signature} attributes {{{attributes}}} {{\n{self.text()}\n  llvm.return{returned}\n}}"
        )

    def fresh_name(self) -> str:
        return f"%{next(self._numbers)}"

    def emit(self, line: str) -> None:
        (self.regions[-1].parts[-1] if self.regions else self._lines).append("  " * len(self.regions) + line)

    def assign(self, op: str) -> str:
        name = self.fresh_name()
        self.emit(f"{name} = {op}")
        return name

    def define(self, op: str, dtype: np.dtype, lanes: int = 1) -> Register:
        return Register(self, self.assign(op), dtype, lanes)

    def arithmetic(self, op: str, operands: Sequence[Register], dtype: np.dtype) -> Register:
        """An op whose operands have one type. A target may spell some of them in its own way."""
        return self.define(f"{op} {', '.join(map(str, operands))} : {operands[0].type}", dtype, operands[0].lanes)

    def _at_entry(self, op: str) -> str:
        name = self.fresh_name()
        self._entry.append(f"{name} = {op}")
        return name

    def _constant(self, text: str, dtype: np.dtype, lanes: int) -> Register:
        if text not in self._constants:
            self._constants[text] = self._at_entry(f"arith.constant {text}")
        return Register(self, self._constants[text], dtype, lanes)

    def constant(self, value: Any, dtype: np.dtype, lanes: int = 1) -> Register:
        literal = _literal(value, dtype)
        if lanes > 1:
            return self._constant(f"dense<{literal}> : {machine_type(dtype, lanes)}", dtype, lanes)
        return self._constant(literal if dtype == BOOL else f"{literal} : {machine_type(dtype)}", dtype, 1)

    def vector(self, values: Sequence[Any], dtype: np.dtype) -> Register:
        if len(values) == 1:
            return self.constant(values[0], dtype)
        listed = ", ".join(_literal(value, dtype) for value in values)
        return self._constant(f"dense<[{listed}]> : {machine_type(dtype, len(values))}", dtype, len(values))

    def integer(self, value: Operand) -> Register:
        return value if isinstance(value, Register) else self.constant(value, I64)

    def stack_slot(self, type: str, count: int = 1) -> str:
        return self._at_entry(f"llvm.alloca {self.integer(count)} x {type} : (i64) -> !llvm.ptr")

    def variable(self, initial: Operand) -> Variable:
        return Variable(self.integer(initial))

    def bring_inside(self, variable: Variable) -> None:
        for region in self.regions[variable.depth :]:
            if variable not in region.entering:
                region.entering[variable] = variable.current
                region.inside[variable] = self._rename(variable) if region.is_loop else variable.current

    def _rename(self, variable: Variable) -> Register:
        variable.current = Register(self, self.fresh_name(), variable.current.dtype, variable.current.lanes)
        return variable.current

    def _open(self, is_loop: bool) -> _Region:
        self.regions.append(_Region(is_loop))
        return self.regions[-1]

    def _close(self, header: str, between: str = "") -> None:
        region = self.regions[-1]
        self.emit(f"scf.yield{region.listing(region.current())}")
        self.regions.pop()
        results = ", ".join(self._rename(variable).name for variable in region.entering)
        for opening, lines in zip((f"{results} = {header}" if results else header, f"  {between}"), region.parts):
            self.emit("\n  ".join([opening, *lines]))
        self.emit("}")

    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Register]:
        """A counted loop over int64. `step` must be positive."""
        index = Register(self, self.fresh_name(), I64)
        first, last, stride = map(self.integer, (start, stop, step))
        region = self._open(is_loop=True)
        yield index
        carried = f" iter_args({region.bindings}) -> ({region.types})" if region.entering else ""
        self._close(f"scf.for {index} = {first} to {last} step {stride}{carried} : i64 {{")

    @contextmanager
    def repeat_while(self, condition: Callable[[], Register]) -> Iterator[None]:
        region = self._open(is_loop=True)
        holds = condition()
        region.parts.append([])
        yield
        arguments = ", ".join(f"{register}: {register.type}" for register in region.inside.values())
        between = f"scf.condition({holds}){region.listing(region.inside)} }} do {{ ^bb0({arguments}):"
        self._close(f"scf.while ({region.bindings}) : ({region.types}) -> ({region.types}) {{", between)

    @contextmanager
    def when(self, condition: Register) -> Iterator[Callable[[], None]]:
        """Calling what it gives ends this branch, and starts the other."""
        region = self._open(is_loop=False)
        taken: dict[Variable, Register] = {}

        def otherwise() -> None:
            taken.update(region.current())
            region.parts.append([])
            for variable, outer in region.entering.items():
                variable.current = outer

        yield otherwise
        if len(region.parts) == 1:
            otherwise()
        self._close(f"scf.if {condition} -> ({region.types}) {{", f"scf.yield{region.listing(taken)} }} else {{")
