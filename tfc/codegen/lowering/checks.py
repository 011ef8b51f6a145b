"""Guards become StableHLO's `shape_assertion`, and checks of computed values a custom call of tfc's own."""

from __future__ import annotations

from typing import Any

from tfc.codegen.lowering.registry import lowering
from tfc.codegen.lowering.writer import Tensor, Writer, notes, text_attribute
from tfc.ir import ops
from tfc.ir.dim_text import format_relation
from tfc.ir.encoding import CODECS
from tfc.ir.relations import Relation

SIGNATURE_MESSAGE = "the sizes of the arguments break the signature"


def _assert(writer: Writer, target: str, operands: list[Tensor], message: str, **texts: str) -> list[Tensor]:
    writer.create(
        "custom_call",
        [],
        operands,
        call_target_name=text_attribute(target),
        # A consumer that does not know tfc's own call can then drop it. Indices are clamped all the same.
        has_side_effect=CODECS["bool"].encode(target == "shape_assertion"),
        error_message=text_attribute(message),
        **notes(**texts),
    )
    return []


def assert_signature(writer: Writer) -> None:
    for condition in writer.signature_conditions:
        _assert(writer, "shape_assertion", [writer.calculator.holds(condition)], SIGNATURE_MESSAGE)


@lowering(ops.guard)
def _guard(writer: Writer, types: Any, holds: Relation, message: str, **failure: str) -> list[Tensor]:
    condition = writer.calculator.holds(holds)
    # The notes go on the comparison, since XLA refuses an assertion with attributes that it does not know.
    for name, text in notes(holds=format_relation(holds), **failure).items():
        condition.handle.owner.attributes[name] = text
    return _assert(writer, "shape_assertion", [condition], message)


@lowering(ops.check)
def _check(writer: Writer, types: Any, *operands: Tensor, message: str, **failure: str) -> list[Tensor]:
    return _assert(writer, "tfc.check", list(operands), message, **failure)
