"""Copies results to the host among a function's last commands, so that reading them costs no further wait.

Before a call the runtime lends a buffer, and names the results that it wants by the bits of a mask. Those that fit lie
in it one after another, at multiples of 16 bytes.
"""

from tfc.ir.interface import MIRROR_FUNCTION, MIRRORED_FUNCTION

# It is given one result, with its bit, and gives the bytes that it has copied.
OFFER = "@tfc.mirror.offer"
DEFINITIONS = f"""util.global private mutable @tfc.mirror.memory : !hal.buffer
util.global private mutable @tfc.mirror.end : index
util.global private mutable @tfc.mirror.wanted : i64
util.global private mutable @tfc.mirror.copied : i64
util.func public @{MIRROR_FUNCTION}(%view: !hal.buffer_view, %wanted: i64) attributes {{iree.abi.stub}} {{
  %start = arith.constant 0 : index
  %none = arith.constant 0 : i64
  %memory = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  util.global.store %memory, @tfc.mirror.memory : !hal.buffer
  util.global.store %start, @tfc.mirror.end : index
  util.global.store %wanted, @tfc.mirror.wanted : i64
  util.global.store %none, @tfc.mirror.copied : i64
  util.return
}}
util.func public @{MIRRORED_FUNCTION}() -> i64 attributes {{iree.abi.stub}} {{
  %none = arith.constant 0 : i64
  %nothing = util.null : !hal.buffer
  util.global.store %nothing, @tfc.mirror.memory : !hal.buffer
  util.global.store %none, @tfc.mirror.wanted : i64
  %copied = util.global.load @tfc.mirror.copied : i64
  util.return %copied : i64
}}
util.func private {OFFER}(%commands: !hal.command_buffer, %result: !hal.buffer, %size: index, %bit: i64) -> i64
    attributes {{inlining_policy = #util.inline.never}} {{
  %none = arith.constant 0 : i64
  %wanted = util.global.load @tfc.mirror.wanted : i64
  %mine = arith.andi %wanted, %bit : i64
  %is_wanted = arith.cmpi ne, %mine, %none : i64
  cf.cond_br %is_wanted, ^measure, ^skip
^measure:
  %memory = util.global.load @tfc.mirror.memory : !hal.buffer
  %room = hal.buffer.length<%memory : !hal.buffer> : index
  %start = util.global.load @tfc.mirror.end : index
  %end = arith.addi %start, %size : index
  %fits = arith.cmpi ule, %end, %room : index
  cf.cond_br %fits, ^copy, ^skip
^copy:
  %zero = arith.constant 0 : index
  %alignment = arith.constant 16 : index
  hal.command_buffer.copy_buffer<%commands : !hal.command_buffer> source(%result : !hal.buffer)[%zero]
      target(%memory : !hal.buffer)[%start] length(%size) flags("None")
  %next = util.align %end, %alignment : index
  util.global.store %next, @tfc.mirror.end : index
  %before = util.global.load @tfc.mirror.copied : i64
  %after = arith.ori %before, %bit : i64
  util.global.store %after, @tfc.mirror.copied : i64
  %bytes = arith.index_cast %size : index to i64
  util.return %bytes : i64
^skip:
  util.return %none : i64
}}"""
