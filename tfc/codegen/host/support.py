"""The globals and small functions that host code relies on, as text."""

from tfc.codegen.emit.kernel import GRID_WIDTH
from tfc.ir.interface import MAX_SHOWN, SHOWN_FUNCTION
from tfc.ir.lapack import TABLE_FUNCTION, TABLE_MODULE
from tfc.ir.pool import POOL_FUNCTION, POOL_MODULE

# IREE skips a dispatch whose three counts are all 0.
WORKGROUPS = f"""workgroups(%count: index) -> (index, index, index) {{
  %one = arith.constant 1 : index
  %width = arith.constant {GRID_WIDTH} : index
  %columns = arith.minui %count, %width : index
  %rows = arith.ceildivui %count, %width : index
  %layers = arith.minui %count, %one : index
  stream.return %columns, %rows, %layers : index, index, index
}}"""

CONSTANTS = """util.global private @tfc.constants : !stream.resource<constant>
util.initializer {{
  %zero = arith.constant 0 : index
  %start = arith.constant 0 : i64
  %size = arith.constant {size} : index
  %data = util.buffer.constant <alignment = 64> : !util.buffer = dense<"0x{data}"> : vector<{size}xi8>
  %file = stream.file.constant %data[%zero for %size] : !util.buffer{{%size}} -> !stream.file
  %empty = stream.resource.alloc uninitialized : !stream.resource<constant>{{%size}}
  %now = stream.timepoint.immediate => !stream.timepoint
  %read = stream.file.read await(%now) => %file[%start], %empty[%zero], %size
      : !stream.file -> !stream.resource<constant>{{%size}} => !stream.timepoint
  %filled = stream.timepoint.await sync %read => %empty : !stream.resource<constant>{{%size}}
  util.global.store %filled, @tfc.constants : !stream.resource<constant>
  util.return
}}"""

LAPACK_TABLE = f"""util.func private @{TABLE_MODULE}.{TABLE_FUNCTION}() -> i64
util.global private @tfc.lapack : i64
util.initializer {{
  %address = util.call @{TABLE_MODULE}.{TABLE_FUNCTION}() : () -> i64
  util.global.store %address, @tfc.lapack : i64
  util.return
}}"""

POOL_SEAT = f"""util.func private @{POOL_MODULE}.{POOL_FUNCTION}() -> i64 attributes {{vm.fallback = @tfc.no_seat}}
// Public, since IREE would remove a function that only an attribute names.
util.func public @tfc.no_seat() -> i64 attributes {{iree.abi.stub}} {{
  %none = arith.constant 0 : i64
  util.return %none : i64
}}
util.global private @tfc.seat : i64
util.initializer {{
  %address = util.call @{POOL_MODULE}.{POOL_FUNCTION}() : () -> i64
  util.global.store %address, @tfc.seat : i64
  util.return
}}"""

SIZE_CLASS = "@tfc.size_class"
# It rounds up to four significant bits, which adds at most an eighth.
ROUNDING_UP = f"""util.func private {SIZE_CLASS}(%size: i64) -> i64
    attributes {{inlining_policy = #util.inline.never}} {{
  %one = arith.constant 1 : i64
  %least = arith.constant 512 : i64
  %ones = arith.constant {(1 << 60) - 1} : i64
  %padded = arith.ori %size, %least : i64
  %zeros = math.ctlz %padded : i64
  %low = arith.shrui %ones, %zeros : i64
  %last = arith.subi %size, %one : i64
  %filled = arith.ori %last, %low : i64
  %rounded = arith.addi %filled, %one : i64
  util.return %rounded : i64
}}"""

SHOWN_VALUES = "\n".join(
    [
        *(f"util.global private mutable @tfc.shown{i} : i64" for i in range(MAX_SHOWN)),
        # Behind a call, since IREE would move a plain store past the assertion that it is for.
        f"util.func private @tfc.show({', '.join(f'%{i}: i64' for i in range(MAX_SHOWN))})",
        "    attributes {inlining_policy = #util.inline.never} {",
        *(f"  util.global.store %{i}, @tfc.shown{i} : i64" for i in range(MAX_SHOWN)),
        "  util.return\n}",
        f"util.func public @{SHOWN_FUNCTION}() -> ({', '.join(['i64'] * MAX_SHOWN)}) attributes {{iree.abi.stub}} {{",
        *(f"  %{i} = util.global.load @tfc.shown{i} : i64" for i in range(MAX_SHOWN)),
        f"  util.return {', '.join(f'%{i}' for i in range(MAX_SHOWN))} : {', '.join(['i64'] * MAX_SHOWN)}",
        "}",
    ]
)
