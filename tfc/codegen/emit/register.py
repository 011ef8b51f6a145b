"""The typed SSA values of a kernel, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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

    def __init__(self, code: Any, name: str, dtype: np.dtype, lanes: int = 1) -> None:
        """`code` is the `Code` that the register's operators write to."""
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


def vector_of(scalars: Sequence[Register]) -> Register:
    first, lanes = scalars[0], len(scalars)
    text = f"vector.from_elements {', '.join(map(str, scalars))} : {machine_type(first.dtype, lanes)}"
    return first.code.define(text, first.dtype, lanes)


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


def ceildiv(a: Register, b: Register | int) -> Register:
    """Of sizes, which are not negative."""
    return (a + b - 1) // b


def minimum(a: Register, b: Operand) -> Register:
    return a.apply("arith.minsi", b) if a.dtype.kind == "i" else select((a < b) | (a != a), a, b)


def maximum(a: Register, b: Operand) -> Register:
    return a.apply("arith.maxsi", b) if a.dtype.kind == "i" else select((a > b) | (a != a), a, b)


def sorts_before(a: Register, b: Register) -> Register:
    """NaN comes last."""
    return (a < b) | ((b != b) & (a == a))
