"""The body of one kernel, written imperatively in Python and printed as `arith`, `scf` and `vector` ops.

total = code.variable(code.constant(0, F64))
for i in code.range(0, n):          # runs once in Python, n times in the kernel
    total.value += x.load(i)
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

BOOL, U8, I32, I64, U32, U64, F16, F32, F64 = map(
    np.dtype, ["bool", "uint8", "int32", "int64", "uint32", "uint64", "float16", "float32", "float64"]
)

Operand: TypeAlias = "Register | int | float"


def machine_type(dtype: np.dtype, lanes: int = 1) -> str:
    """Integers are signless in MLIR: a register's dtype picks the signed or unsigned op."""
    element = "i1" if dtype == BOOL else f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    return element if lanes == 1 else f"vector<{lanes}x{element}>"


def _literal(value: Any, dtype: np.dtype) -> str:
    if dtype == BOOL:
        return "true" if value else "false"
    if dtype.kind == "f":
        return "0x" + np.array(value, dtype.newbyteorder(">")).tobytes().hex().upper()
    return str(int(value))


def _binary(
    floating: str | None, signed: str | None, unsigned: str | None = None, swap: bool = False
) -> Callable[[Register, Operand], Register]:
    def method(self: Register, other: Operand) -> Register:
        a, b = unify(other, self) if swap else unify(self, other)
        op = {"f": floating, "i": signed}.get(a.dtype.kind, unsigned or signed)
        if op is None:
            raise TypeError(f"{floating or signed} does not apply to {a.dtype} registers")
        dtype = BOOL if op.startswith("cmp") else a.dtype
        return a.code.arithmetic(f"arith.{op}", (a, b), dtype)

    return method


class Register:
    """One scalar, or a vector of `lanes` of them. Scalars and Python numbers spread to meet a vector."""

    def __init__(self, code: Code, name: str, dtype: np.dtype, lanes: int = 1) -> None:
        self.code, self.name, self.dtype, self.lanes = code, name, dtype, lanes

    @property
    def type(self) -> str:
        return machine_type(self.dtype, self.lanes)

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("a register has no value while the kernel is written: use select or Code.when")

    __add__ = __radd__ = _binary("addf", "addi")
    __sub__, __rsub__ = _binary("subf", "subi"), _binary("subf", "subi", swap=True)
    __truediv__, __rtruediv__ = _binary("divf", None), _binary("divf", None, swap=True)
    # Unlike Python's, these two round towards zero, and a zero divisor traps.
    __floordiv__, __mod__ = _binary(None, "divsi", "divui"), _binary(None, "remsi", "remui")
    __rfloordiv__ = _binary(None, "divsi", "divui", swap=True)
    __and__ = __rand__ = _binary(None, "andi")
    __or__ = __ror__ = _binary(None, "ori")
    __xor__ = __rxor__ = _binary(None, "xori")
    __lshift__, __rlshift__ = _binary(None, "shli"), _binary(None, "shli", swap=True)
    __rshift__ = _binary(None, "shrsi", "shrui")
    __lt__ = _binary("cmpf olt,", "cmpi slt,", "cmpi ult,")
    __le__ = _binary("cmpf ole,", "cmpi sle,", "cmpi ule,")
    __gt__ = _binary("cmpf ogt,", "cmpi sgt,", "cmpi ugt,")
    __ge__ = _binary("cmpf oge,", "cmpi sge,", "cmpi uge,")
    __eq__: Any = _binary("cmpf oeq,", "cmpi eq,")
    __ne__: Any = _binary("cmpf une,", "cmpi ne,")

    def __mul__(self, other: Operand) -> Register:
        if self.dtype.kind == "f" and self.code.has_fma:
            # IREE lets LLVM fuse every `mulf` into the next addition, which makes `a*a - a*a` non-zero.
            # LLVM turns this form into a product that rounds on its own.
            return fma(self, other, -0.0)
        return _binary("mulf", "muli")(self, other)

    __rmul__ = __mul__

    def __neg__(self) -> Register:
        return self.apply("arith.negf") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Register:
        return self ^ -1

    def __abs__(self) -> Register:
        return self.apply("math.absf") if self.dtype.kind == "f" else select(self < 0, -self, self)

    def apply(self, op: str, *others: Operand) -> Register:
        """An op whose operands and result all have one type, such as `math.sqrt`."""
        return self.code.arithmetic(op, unify(self, *others), self.dtype)

    def spread(self, lanes: int) -> Register:
        if lanes == self.lanes:
            return self
        return self._cast("vector.broadcast", self.dtype, lanes)

    def bitcast(self, dtype: np.dtype) -> Register:
        if machine_type(dtype) == machine_type(self.dtype):
            return Register(self.code, self.name, dtype, self.lanes)
        return self._cast("arith.bitcast", dtype, self.lanes)

    def astype(self, dtype: np.dtype) -> Register:
        """C's conversion. A float that the integer type cannot hold gives an undefined value."""
        source, widens = self.dtype, dtype.itemsize > self.dtype.itemsize or self.dtype == BOOL
        if machine_type(dtype) == machine_type(source):
            return self.bitcast(dtype)
        if dtype == BOOL:
            return self != 0
        if source.kind == "f":
            op = {"i": "fptosi", "u": "fptoui"}.get(dtype.kind, "extf" if widens else "truncf")
        elif dtype.kind == "f":
            op = "sitofp" if source.kind == "i" else "uitofp"
        else:
            op = ("extsi" if source.kind == "i" else "extui") if widens else "trunci"
        return self._cast(f"arith.{op}", dtype, self.lanes)

    def any(self) -> Register:
        """Whether some lane of a boolean register is true."""
        if self.lanes == 1:
            return self
        return self.code.define(f"vector.reduction <or>, {self} : {self.type} into i1", BOOL)

    def lane(self, position: int) -> Register:
        if self.lanes == 1:
            return self
        text = f"vector.extract {self}[{position}] : {machine_type(self.dtype)} from {self.type}"
        return self.code.define(text, self.dtype)

    def shuffle(self, other: Register, positions: Sequence[int]) -> Register:
        """Pick lanes from this vector followed by `other`."""
        if len(positions) == 1:
            return self.lane(positions[0])
        text = f"vector.shuffle {self}, {other} {list(positions)} : {self.type}, {other.type}"
        return self.code.define(text, self.dtype, len(positions))

    def _cast(self, op: str, dtype: np.dtype, lanes: int) -> Register:
        return self.code.define(f"{op} {self} : {self.type} to {machine_type(dtype, lanes)}", dtype, lanes)


def unify(*operands: Operand) -> list[Register]:
    """Bring registers and Python numbers to the registers' dtype and the widest one's lanes."""
    registers = [x for x in operands if isinstance(x, Register)]
    first, lanes = registers[0], max(x.lanes for x in registers)
    if any(x.dtype != first.dtype for x in registers):
        raise TypeError(f"registers of different dtypes: {[str(x.dtype) for x in registers]}")
    return [
        x.spread(lanes) if isinstance(x, Register) else first.code.constant(x, first.dtype, lanes) for x in operands
    ]


def fma(a: Operand, b: Operand, c: Operand) -> Register:
    """`a * b + c` with one rounding."""
    x, y, z = unify(a, b, c)
    return x.apply("math.fma", y, z) if x.code.has_fma else _fma_in_parts(x, y, z)


def multiply_add(a: Operand, b: Operand, c: Operand) -> Register:
    """`a * b + c`, with one rounding or two: whichever is faster."""
    x, y, z = unify(a, b, c)
    return fma(x, y, z) if x.code.has_fma else x * y + z


def _fma_in_parts(a: Register, b: Register, c: Register) -> Register:
    """Dekker's product and Knuth's sum give the errors of both roundings, which are then added back."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    from_c = total - product
    error = (product - (total - from_c)) + (c - from_c) + product_error
    return select((error != 0) & (abs(error) < np.inf), total + error, total)


def _halves(x: Register) -> tuple[Register, Register]:
    dropped = np.finfo(x.dtype).nmant // 2 + 1
    high = ((x.bitcast(np.dtype(f"i{x.dtype.itemsize}")) + (1 << (dropped - 1))) & (-1 << dropped)).bitcast(x.dtype)
    return high, x - high


def select(condition: Register, if_true: Operand, if_false: Operand) -> Register:
    a, b = unify(if_true, if_false)
    lanes = max(a.lanes, condition.lanes)
    condition, a, b = condition.spread(lanes), a.spread(lanes), b.spread(lanes)
    return a.code.define(f"arith.select {condition}, {a}, {b} : {condition.type}, {a.type}", a.dtype, lanes)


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
    """An open loop or branch. Its first line is written last, when the variables that it uses are known."""

    def __init__(self, line: int, is_loop: bool) -> None:
        self.line = line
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
        self._count = 0
        self.regions: list[_Region] = []

    def text(self) -> str:
        return "\n".join("  " + line for line in self._entry + self._lines)

    def as_function(self, header: str) -> str:
        return f"func.func {header} {{\n{self.text()}\n  return\n}}"

    def fresh_name(self) -> str:
        self._count += 1
        return f"%{self._count}"

    def emit(self, line: str) -> None:
        self._lines.append("  " * len(self.regions) + line)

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
        self.regions.append(_Region(self._reserve_line(), is_loop))
        return self.regions[-1]

    def _reserve_line(self) -> int:
        self.emit("")
        return len(self._lines) - 1

    def _close(self, header: str) -> None:
        region = self.regions[-1]
        self.emit(f"scf.yield{region.listing(region.current())}")
        self.regions.pop()
        self.emit("}")
        results = ", ".join(self._rename(variable).name for variable in region.entering)
        self._lines[region.line] += f"{results} = {header}" if results else header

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
        holds, middle = condition(), self._reserve_line()
        yield
        arguments = ", ".join(f"{register}: {register.type}" for register in region.inside.values())
        self._lines[middle] += f"scf.condition({holds}){region.listing(region.inside)} }} do {{ ^bb0({arguments}):"
        self._close(f"scf.while ({region.bindings}) : ({region.types}) -> ({region.types}) {{")

    @contextmanager
    def when(self, condition: Register) -> Iterator[Callable[[], None]]:
        """Calling what it gives ends this branch, and starts the other."""
        region = self._open(is_loop=False)
        taken: list[tuple[int, dict[Variable, Register]]] = []

        def otherwise() -> None:
            taken.append((self._reserve_line(), region.current()))
            for variable, outer in region.entering.items():
                variable.current = outer

        yield otherwise
        if not taken:
            otherwise()
        ((line, values),) = taken
        self._lines[line] += f"scf.yield{region.listing(values)} }} else {{"
        self._close(f"scf.if {condition} -> ({region.types}) {{")
