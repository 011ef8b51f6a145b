"""What makes a long loop interruptible. Its steps spend fuel, and when that runs out the host code asks for more.

The runtime answers in Python, on the caller's thread, so Python's signal handlers run then. Fuel is counted in
estimated cycles, since compiled code has no clock. The import is optional, so IREE's own tools still run the module.
"""

from tfc.ir.interface import FIRST_FUEL, FUEL_FUNCTION, FUEL_MODULE, MAX_FUEL

# Both give the fuel that is left. `FILL` comes before each outermost loop, whose estimates may err in another way.
FILL, SPEND = "@tfc.fill_fuel", "@tfc.spend_fuel"
DEFINITIONS = f"""util.global private mutable @tfc.fuel : i64
util.global private mutable @tfc.granted : i64
util.func private @{FUEL_MODULE}.{FUEL_FUNCTION}(i64) -> i64 attributes {{vm.fallback = @tfc.grant_most}}
// Public, since IREE would remove a function that only an attribute names.
util.func public @tfc.grant_most(%last: i64) -> i64 attributes {{iree.abi.stub}} {{
  %most = arith.constant {MAX_FUEL} : i64
  util.return %most : i64
}}
util.func private {FILL}() -> i64 attributes {{inlining_policy = #util.inline.never}} {{
  %zero = arith.constant 0 : i64
  %first = arith.constant {FIRST_FUEL} : i64
  util.global.store %zero, @tfc.granted : i64
  util.global.store %first, @tfc.fuel : i64
  util.return %first : i64
}}
util.func private {SPEND}(%cost: i64) -> i64 attributes {{inlining_policy = #util.inline.never}} {{
  %zero = arith.constant 0 : i64
  %fuel = util.global.load @tfc.fuel : i64
  %left = arith.subi %fuel, %cost : i64
  %is_out = arith.cmpi slt, %left, %zero : i64
  cf.cond_br %is_out, ^ask, ^keep(%left : i64)
^ask:
  %last = util.global.load @tfc.granted : i64
  %granted = util.call @{FUEL_MODULE}.{FUEL_FUNCTION}(%last) : (i64) -> i64
  util.global.store %granted, @tfc.granted : i64
  cf.br ^keep(%granted : i64)
^keep(%kept: i64):
  util.global.store %kept, @tfc.fuel : i64
  util.return %kept : i64
}}"""
