"""Names each op, and each public function, that lacks one of its parts."""

import inspect
from functools import cache, partial

import pytest
from support.control_programs import POINTS, PROGRAMS
from support.op_cases import CASES, compositions
from support.op_cases.batches import Item
from support.op_cases.case import SMALL

import tfc
from tfc.codegen.lowering import LOWERINGS
from tfc.codegen.lowering.elementwise import DECOMPOSED, DIRECT
from tfc.codegen.math import elementwise
from tfc.ir import ops
from tfc.ir.errors import Error
from tfc.ir.module import Module
from tfc.ir.ops import careful
from tfc.ir.ops.calls import REQUESTS
from tfc.ir.ops.custom import EXPANDED
from tfc.ir.types import DTYPES, TensorType, is_inexact
from tfc.passes.ad.careful.expansions import SETTLED
from tfc.passes.ad.rules import LINEARIZE_RULES, TRANSPOSE_RULES
from tfc.passes.ad.rules.registry import FLAT, JOINT_RULES
from tfc.passes.batching import BATCH_RULES

COMPUTED = {"select", *elementwise._INTEGER, *elementwise._FLOAT, *elementwise._COMPLEX}
ANSWERED_BY_A_PASS = {ops.call, ops.callback, *REQUESTS, *EXPANDED}
# `test_equal_values.py` makes these, after the last derivative.
OF_A_LIMIT = {careful.jittered, careful.judged, careful.measured_noise, careful.probed, careful.stepped}
# Only `grad` outside `jit` makes this op, and the interpreter runs it.
NEVER_COMPILED = {ops.call_compiled}
# `test_extensions.py` makes this op.
INSIDE_A_CUSTOM_OP = {ops.host_call}
# `tests/debugging` makes these. A loop takes the elements of a batch past them one by one.
FOR_DEBUGGING = {ops.print_, ops.callback, ops.blame}
# These take functions, dtypes or another library's arrays, or write to an array, and have tests of their own.
NOT_ARRAY_FUNCTIONS = {
    *("check_grads", "devices", "from_dlpack", "grad", "jit", "jvp", "linear_transpose", "linearize", "load"),
    *("release_memory", "register_pytree_node", "custom_linear_solve"),
    *("value_and_grad", "vjp", "vmap", "jacfwd", "jacrev", "hessian", "hvp", "checkpoint", "fixed_point"),
    *("cond", "switch", "while_loop", "fori_loop", "scan"),
    *("traced", "placeholder", "freeze", "variable", "no_grad", "default_context"),
    *("copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"),
    *("can_cast", "finfo", "iinfo", "iscomplexobj", "isdtype", "isrealobj"),
}


def each_op(*excused):
    return pytest.mark.parametrize(
        "op", [op for op in ops.REGISTRY.values() if op not in set().union(*excused)], ids=str
    )


def file_for(op, folder):
    return f"{folder}/{op.type_rule.__module__.rpartition('.')[2]}.py"


def can_carry_a_derivative(op):
    """False if its type rule gives no inexact result for inexact operands."""
    count = sum(p.kind is not p.KEYWORD_ONLY for p in op.signature.parameters.values())
    if not count or op.has_effect:
        return False
    if op.attribute_kinds or op.is_library or op in (ops.select, ops.sampled_dot):
        return True
    for dtype in filter(is_inexact, DTYPES.values()):
        try:
            if is_inexact(op.infer([TensorType(dtype, ())] * count, {})[0].dtype):
                return True
        except Error:
            continue
    return False


def traced(item):
    return tfc.jit(item.function, signature=tuple(item.signature())).lower(*item.inputs(SMALL)).function


@cache
def emitted_ops():
    items = [Item(case, dtype) for case in CASES for dtype in {t.kind: t for t in case.dtypes()}.values()]
    functions = [tfc.jit(partial(program, tfc)).lower(POINTS[0]).function for program in PROGRAMS]
    return {operation.op for function in [*map(traced, items), *functions] for operation in function.walk()}


@each_op(ANSWERED_BY_A_PASS)
def test_op_has_a_reference(op):
    assert hasattr(op, "evaluate"), f"{op} needs a reference in {file_for(op, 'tfc/ir/ops')}"


@each_op({ops.call, *REQUESTS}, NEVER_COMPILED, FOR_DEBUGGING)
def test_op_has_a_batching_rule(op):
    has_operands = any(p.kind is not p.KEYWORD_ONLY for p in op.signature.parameters.values())
    needs_rule = has_operands and not op.is_elementwise and not op.is_library
    assert (op in BATCH_RULES) == needs_rule, f"see the rule of {op} in tfc/passes/batching"


@each_op({ops.call, ops.derivative, *REQUESTS}, OF_A_LIMIT)
def test_op_has_a_linearize_rule_or_a_reason(op):
    needs_rule = can_carry_a_derivative(op) and not FLAT.get(op)
    has_rule = op in LINEARIZE_RULES | JOINT_RULES
    assert has_rule == needs_rule, f"see the rule of {op} in {file_for(op, 'tfc/passes/ad/rules')}"


@pytest.mark.slow
def test_every_op_that_a_tangent_passes_through_has_a_transpose_rule():
    linear_ops = set()
    for case in CASES:
        for dtype in case.differentiable_dtypes:
            arguments = case.arguments(dtype, SMALL)
            forward = tfc.jit(lambda xs, ts, case=case: tfc.jvp(case.inexact_function, xs, ts)[1])
            function = next(iter(Module.parse(forward.lower(arguments, arguments).text("ad")).functions.values()))
            tangents = set(function.arguments[len(arguments) : 2 * len(arguments)])
            for operation in function.operations():
                # The check for NaN gives no tangent.
                if not tangents.isdisjoint(operation.operands) and any(
                    is_inexact(x.type.dtype) for x in operation.results
                ):
                    tangents.update(operation.results)
                    linear_ops.add(operation.op)
    assert {ops.dot, ops.recurrence, ops.pad} <= linear_ops
    missing = {op: file_for(op, "tfc/passes/ad/rules") for op in linear_ops - TRANSPOSE_RULES.keys()}
    assert not missing, f"these need a transpose rule: {missing}"


@each_op(ANSWERED_BY_A_PASS, SETTLED, NEVER_COMPILED)
def test_op_has_a_lowering(op):
    assert op in LOWERINGS, f"{op} needs a lowering in {file_for(op, 'tfc/codegen/lowering')}"


@pytest.mark.parametrize("op", [*DIRECT, *DECOMPOSED], ids=str)
def test_elementwise_op_has_a_kernel(op):
    assert op.name in COMPUTED, f"{op} needs a function of registers in tfc/codegen/math, named in REAL or COMPLEX"


@pytest.mark.xdist_group("emitted")
@each_op(ANSWERED_BY_A_PASS, SETTLED, NEVER_COMPILED, INSIDE_A_CUSTOM_OP, OF_A_LIMIT, FOR_DEBUGGING)
def test_op_is_emitted_by_a_row(op):
    assert op in emitted_ops(), f"{op} needs a row in {file_for(op, 'tests/support/op_cases')}"


class Spy:
    """Stands for a module, and notes the functions that are taken from it."""

    def __init__(self, module, used):
        self._module, self._used = module, used

    def __getattr__(self, name):
        found = getattr(self._module, name)
        self._used.add(found)
        return Spy(found, self._used) if inspect.ismodule(found) else found


def test_every_public_function_has_a_row():
    used = set()
    for case in [*CASES, *compositions.CASES]:
        case.formula(Spy(tfc, used), *map(tfc.asarray, case.arguments(case.dtypes()[0], SMALL)))
    public = {name: f for name, f in vars(tfc).items() if inspect.isfunction(f) and name not in NOT_ARRAY_FUNCTIONS}
    public |= {
        f"{m.__name__}.{name}": getattr(m, name) for m in (tfc.fft, tfc.linalg, tfc.special) for name in m.__all__
    }
    missing = sorted(name for name, function in public.items() if function not in used)
    assert not missing, f"these need a row in tests/support/op_cases: {missing}"
