"""The stand-in for the CUDA driver, on PTX that is written here. Expected values follow the PTX manual, not tfc."""

import contextlib
import ctypes
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from ctypes import c_uint64 as u64
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
from support import standin

pytestmark = standin.needed
ORDERS = ["forward", "reverse", 1]


class DriverError(Exception):
    pass


def call(name, *arguments):
    if code := getattr(standin.library(), name)(*arguments):
        text = ctypes.c_char_p()
        standin.library().cuGetErrorName(code, byref(text))
        raise DriverError(text.value.decode())


def made_by(name, *arguments):
    result = u64()
    call(name, byref(result), *arguments)
    return result


@pytest.fixture(autouse=True)
def context():
    call("cuInit", 0)
    call("cuCtxPushCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    yield
    standin.clear_faults()
    call("cuCtxPopCurrent", None)
    call("cuDevicePrimaryCtxRelease", 0)


def module_text(body, variables="", target="sm_90"):
    """A kernel of two arrays, at %x and %y. %t is the thread, and %xt and %yt point to 8 bytes for it in each."""
    return f"""
        .version 8.0
        .target {target}
        .address_size 64
        {variables}
        .visible .entry kernel(.param .u64 .ptr .global .align 16 x, .param .u64 y) .maxntid 256, 1, 1
        {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %r<8>; .reg .b64 %x, %y, %xt, %yt, %d<8>;
            ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mov.u32 %t, %tid.x;
            mad.wide.u32 %xt, %t, 8, %x; mad.wide.u32 %yt, %t, 8, %y;
            {body}
            ret;
        }}"""


def load(body, **options):
    module = made_by("cuModuleLoadData", module_text(body, **options).encode())
    return made_by("cuModuleGetFunction", module, b"kernel")


def submit(kernel, x, y, threads=1, grid=(1, 1, 1), shared=0, stream=None):
    arguments = (ctypes.c_void_p * 2)(ctypes.addressof(x), ctypes.addressof(y))
    call("cuLaunchKernel", kernel, *grid, threads, 1, 1, shared, stream, arguments, None)


def run(kernel, x=(0,), size=None, threads=1, **options):
    """Returns y, which has `size` values of the dtype of x."""
    x = np.ascontiguousarray(x)
    y = np.empty(size or threads, x.dtype)
    on_device = [made_by("cuMemAlloc", u64(array.nbytes)) for array in (x, y)]
    try:
        call("cuMemcpyHtoDAsync", on_device[0], u64(x.ctypes.data), u64(x.nbytes), None)
        submit(load(kernel) if isinstance(kernel, str) else kernel, *on_device, threads, **options)
        call("cuMemcpyDtoH", u64(y.ctypes.data), on_device[1], u64(y.nbytes))
    finally:
        standin.clear_faults()
        for address in on_device:
            call("cuMemFree", address)
    return y


@contextlib.contextmanager
def failing(capfd, error, message):
    with pytest.raises(DriverError, match=error):
        yield
    assert message in capfd.readouterr().err


def double(value):
    return "0d" + struct.pack(">d", value).hex()


def single(value):
    return "0f" + struct.pack(">f", value).hex()


INTEGERS = [
    ("shl.b32 %r0, 1, 32", 0),
    ("shr.u32 %r0, -1, 33", 0),
    ("shr.s32 %r0, -8, 200", -1),
    ("shr.u64 %d0, -1, 63", 1),
    ("mul.hi.s32 %r0, -2, 0x40000001", -1),
    ("mul.hi.u64 %d0, -1, -1", -2),
    ("mul.wide.u32 %d0, -1, 2", 2**33 - 2),
    ("mad.wide.s32 %d0, -3, 5, 0x100000000", 2**32 - 15),
    ("div.s32 %r0, -7, 2", -3),
    ("rem.s32 %r0, -7, 2", -1),
    ("div.s64 %d0, 0x8000000000000000, -1", -(2**63)),
    ("min.u32 %r0, -1, 3", 3),
    ("min.s32 %r0, -1, 3", -1),
    ("bfe.u32 %r0, 0xABCD, 4, 8", 0xBC),
    ("bfe.s32 %r0, 0xABCD, 4, 8", 0xBC - 256),
    ("bfe.u32 %r0, 0x80000000, 28, 8", 8),
    ("bfe.s32 %r0, 0x80000000, 28, 8", -8),
    ("bfe.s32 %r0, -1, 4, 0", 0),
    ("bfi.b32 %r0, 0xFAB, 0x11111, 4, 8", 0x11AB1),
    ("shf.l.wrap.b32 %r0, 0xA0000000, 1, 36", 0x1A),
    ("shf.r.clamp.b32 %r0, 5, 7, 36", 7),
    ("prmt.b32 %r0, 0x33228100, 0x77665544, 0x7942", 0x77FF4422),
    ("clz.b64 %r0, 1", 63),
    ("clz.b32 %r0, 0", 32),
    ("popc.b32 %r0, -1", 32),
    ("brev.b32 %r0, 6", 0x60000000),
    ("mov.b32 %r1, -1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2}", 3 * 2**32 - 1),
    ("mov.b64 %d1, 0x500000007; { .reg .b32 tmp; mov.b64 {tmp, %r1}, %d1; } mov.b32 %r0, %r1", 5),
    ("mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", -128),
    ("mov.b32 %r1, -1; cvt.u64.u32 %d0, %r1", 2**32 - 1),
    ("st.global.u8 [%x], 200; ld.global.s8 %r0, [%x]", -56),
    (f"cvt.rni.s32.f64 %r0, {double(2.5)}", 2),
    (f"cvt.rzi.s32.f64 %r0, {double(-2.9)}", -2),
    (f"cvt.rmi.s32.f64 %r0, {double(-2.1)}", -3),
    (f"cvt.rpi.s32.f32 %r0, {single(2.1)}", 3),
    (f"cvt.rzi.s64.f64 %d0, {double(2.0**63)}", 2**63 - 1),
    (f"cvt.rzi.u32.f64 %r0, {double(-5)}", 0),
    (f"cvt.rzi.s32.f32 %r0, {single(nan)}", 0),
    (f"cvt.rzi.s32.f64 %r0, {double(nan)}", -(2**31)),
    (f"cvt.rzi.u64.f32 %d0, {single(nan)}", -(2**63)),
    (f"setp.ne.f64 %p0, {double(nan)}, {double(1)}; selp.b32 %r0, 1, 0, %p0", 0),
    (f"setp.ltu.f64 %p0, {double(nan)}, {double(1)}; selp.b32 %r0, 1, 0, %p0", 1),
    ("setp.lt.s32 %p1, -1, 0; setp.lt.or.u32 %p0, -1, 0, !%p1; selp.b32 %r0, 1, 0, %p0", 0),
]
FLOATS = [
    (f"add.rn.f64 %d0, {double(1)}, {double(-(2.0**-60))}", 1.0),
    (f"add.rz.f64 %d0, {double(1)}, {double(-(2.0**-60))}", 1 - 2.0**-53),
    (f"add.rp.f32 %r0, {single(1)}, {single(2.0**-60)}", 1 + 2.0**-23),
    (f"fma.rn.f64 %d0, {double(1 + 2.0**-30)}, {double(1 - 2.0**-30)}, {double(-1)}", -(2.0**-60)),
    (f"mul.rn.f32 %r0, {single(2.0**-126)}, {single(0.5)}", 2.0**-127),
    (f"min.f64 %d0, {double(nan)}, {double(2)}", 2.0),
    (f"max.f64 %d0, {double(2)}, {double(nan)}", 2.0),
    (f"min.f64 %d0, {double(0.0)}, {double(-0.0)}", -0.0),
    (f"max.f32 %r0, {single(-0.0)}, {single(0.0)}", 0.0),
    (f"max.NaN.f32 %r0, {single(2)}, {single(nan)}", nan),
    (f"copysign.f64 %d0, {double(-1)}, {double(3)}", -3.0),
    (f"cvt.rmi.f64.f64 %d0, {double(-0.5)}", -1.0),
    (f"cvt.rzi.f64.f64 %d0, {double(-0.5)}", -0.0),
    (f"cvt.rn.f32.f64 %r0, {double(1e300)}", inf),
    (f"cvt.rz.f32.f64 %r0, {double(1 - 2.0**-40)}", 1 - 2.0**-24),
    (f"cvt.rn.f16.f64 %h0, {double(1 + 2.0**-11 + 2.0**-40)}; cvt.f32.f16 %r0, %h0", 1 + 2.0**-10),
    ("cvt.rn.f64.u64 %d0, -1", 2.0**64),
]


@pytest.mark.parametrize(("text", "expected"), INTEGERS + FLOATS)
def test_an_instruction(text, expected):
    register, size = ("%d0", 8) if "%d0" in text else ("%r0", 4)
    dtype = f"{'f' if isinstance(expected, float) else 'i'}{size}"
    (found,) = run(f"{text}; st.global.b{8 * size} [%y], {register};", np.zeros(1, dtype)).tolist()
    assert repr(found) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sad.u32 %r0, 1, 2, 3;", "unknown instruction `sad`"),
        ("add.sat.s32 %r0, 1, 2;", "unknown modifier `sat`"),
        ("add.ftz.f32 %r0, %r1, %r1;", "unknown modifier `ftz`"),
        ("sqrt.approx.f32 %r0, %r1;", "unknown modifier `approx`"),
        ("add.s32 %r0, 1;", "wrong operands"),
        ("add.s32 %r8, 1, 2;", "unknown name `%r8`"),
        ("{ .shared .b8 tile[4]; } mov.u64 %d0, tile;", "unknown name `tile`"),
        ("bra nowhere;", "unknown label"),
        (".shared .b8 one[49152]; .shared .b8 two[1];", "exceed 48 KB"),
    ],
)
def test_what_is_not_understood_is_refused(text, message, capfd):
    with failing(capfd, "INVALID_PTX", message):
        run(text)


@pytest.mark.parametrize(
    ("operands", "source"),
    [
        ("bfly.b32 %r0, %t, 5, 31", lambda lane: lane ^ 5),
        ("down.b32 %r0, %t, 3, 31", lambda lane: lane + 3 if lane < 29 else lane),
        ("up.b32 %r0|%p0, %t, 3, 0", lambda lane: lane - 3 if lane >= 3 else lane),
        ("idx.b32 %r0, %t, 2, 0x181F", lambda lane: lane // 8 * 8 + 2),
    ],
)
def test_shuffles(operands, source):
    found = run(f"shfl.sync.{operands}, -1; cvt.u64.u32 %d0, %r0; st.global.u64 [%yt], %d0;", threads=64)
    assert found.tolist() == [start + source(lane) for start in (0, 32) for lane in range(32)]


def fragments(matrix, thread_strides, value_offsets):
    """The registers of each lane, from a layout in CUTLASS's terms: strides in the matrix with its columns stacked."""
    lanes = np.arange(32)
    starts = lanes % 4 * thread_strides[0] + lanes // 4 * thread_strides[1]
    return matrix.ravel("F")[np.add.outer(value_offsets, starts)]


@pytest.mark.parametrize(
    ("rows", "a_layout", "c_layout"),
    [(8, [(8, 1), [0]], [(16, 1), [0, 8]]), (16, [(16, 1), [0, 8]], [(32, 1), [0, 16, 8, 24]])],
)
def test_mma_has_the_layouts_of_cutlass(rows, a_layout, c_layout):
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-99, 99, shape).astype(float) for shape in [(rows, 4), (4, 8), (rows, 8)])
    x = np.concatenate([fragments(c, *c_layout), fragments(b.T, (8, 1), [0]), fragments(a, *a_layout)])
    names, n = [f"%d{i}" for i in range(len(x))], rows // 4
    sums, left = ", ".join(names[:n]), ", ".join(names[n + 1 :])
    text = "".join(f"ld.global.f64 {name}, [%xt+{256 * i}];" for i, name in enumerate(names))
    text += f"mma.sync.aligned.m{rows}n8k4.row.col.f64.f64.f64.f64 {{{sums}}}, {{{left}}}, {{{names[n]}}}, {{{sums}}};"
    text += "".join(f"st.global.f64 [%yt+{256 * i}], {name};" for i, name in enumerate(names[:n]))
    with standin.counting() as counts:
        found = run(text, x, size=c.size, threads=32)
    np.testing.assert_array_equal(found, fragments(a @ b + c, *c_layout).ravel())
    assert (counts.mma, counts.multiply_adds) == (1, rows * 8 * 4)


def test_mma_needs_its_target_and_a_whole_warp(capfd):
    text = "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%d0, %d1}, {%d2}, {%d3}, {%d0, %d1};"
    with failing(capfd, "INVALID_PTX", "needs sm_80"):
        run(load(text, target="sm_75"), threads=32)
    with failing(capfd, "LAUNCH_FAILED", "all 32 lanes"):
        run(text, threads=31)


def exchange(space, partner, first="bar.sync 0;", second="bar.sync 0;"):
    """Each thread writes its number, reads that of its partner, and writes again."""
    start = ".shared .align 8 .b8 tile[512]; mov.u64 %d0, tile;" if space == "shared" else "mov.u64 %d0, %x;"
    return f"""{start}
        xor.b32 %r0, %t, {partner}; mad.wide.u32 %d1, %t, 8, %d0; mad.wide.u32 %d2, %r0, 8, %d0; cvt.u64.u32 %d3, %t;
        st.{space}.u64 [%d1], %d3; {first} ld.{space}.u64 %d4, [%d2]; {second} st.{space}.u64 [%d1], 0;
        st.global.u64 [%yt], %d4;"""


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("partner", [1, 32])
@pytest.mark.parametrize("space", ["shared", "global"])
def test_a_missing_barrier_is_caught(space, partner, order, capfd):
    x = np.zeros(64, int)
    with standin.order(order):
        np.testing.assert_array_equal(run(exchange(space, partner), x, threads=64), np.arange(64) ^ partner)
        for missing in ("first", "second"):
            with failing(capfd, "LAUNCH_FAILED", f"race on {space} memory"):
                run(exchange(space, partner, **{missing: ""}), x, threads=64)


def test_a_barrier_of_a_warp_orders_that_warp_alone(capfd):
    barriers = ["bar.warp.sync -1;"] * 2
    np.testing.assert_array_equal(run(exchange("shared", 1, *barriers), threads=64), np.arange(64) ^ 1)
    with failing(capfd, "LAUNCH_FAILED", "race on shared memory"):
        run(exchange("shared", 32, *barriers), threads=64)


def test_races_are_found_to_the_byte(capfd):
    text = "cvt.u64.u32 %d0, %t; add.s64 %d0, %d0, %y; st.global.u8 [%d0], %t;"
    assert run(text, np.zeros(1, "u1"), threads=4).tolist() == [0, 1, 2, 3]
    with failing(capfd, "LAUNCH_FAILED", "race on global memory"):
        run(text + "ld.global.u32 %r0, [%y];", np.zeros(1, "u1"), threads=4)


def test_the_last_of_many_readers_may_not_write(capfd):
    with failing(capfd, "LAUNCH_FAILED", "which other threads read"):
        run("ld.global.u32 %r0, [%x]; setp.eq.u32 %p0, %t, 31; @%p0 st.global.u32 [%x], 1;", threads=32)


def test_a_non_coherent_load_may_not_read_what_the_launch_wrote(capfd):
    text = "st.global.u32 [%x], 1; bar.sync 0; ld.global.nc.u32 %r0, [%x+{}]; st.global.u32 [%y], %r0;"
    assert run(text.format(4), np.array([5, 6], "i4")).tolist() == [6]
    with failing(capfd, "LAUNCH_FAILED", "non-coherent"):
        run(text.format(0))


@pytest.mark.parametrize(("split", "message"), [(16, "lanes that do not come"), (32, "different barriers")])
def test_threads_must_reach_the_same_barrier(split, message, capfd):
    with failing(capfd, "LAUNCH_FAILED", message):
        run(f"setp.lt.u32 %p0, %t, {split}; @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", threads=64)


def test_a_barrier_does_not_wait_for_threads_that_have_exited():
    text = "setp.ge.u32 %p0, %t, 5; @%p0 bra end; bar.sync 0; st.global.u64 [%yt], 7; end:"
    assert run(text, size=5, threads=64).tolist() == [7] * 5


def test_lanes_meet_again_whatever_the_order_of_the_text():
    text = """
        and.b32 %r0, %t, 1; mov.u64 %d0, 10;
        targets: .branchtargets join, cold;
        brx.idx %r0, targets;
        join: st.global.u64 [%yt], %d0; ret;
        cold: add.s64 %d0, %d0, 1; cvt.u32.u64 %r1, %d0; setp.lt.u32 %p0, %r1, %t; @%p0 bra cold; bra join;"""
    with standin.counting() as counts:
        found = run(text, threads=32)
    assert found.tolist() == [max(t, 11) if t % 2 else 10 for t in range(32)]
    assert counts.sectors == 8


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("ld.global.u64 %d0, [%xt];", "ILLEGAL_ADDRESS", "thread 1 accesses 8 bytes out of bounds"),
        ("ld.global.u8 %r0, [%x+-1];", "ILLEGAL_ADDRESS", "out of bounds"),
        ("ld.global.v2.u64 {%d0, %d1}, [%x];", "ILLEGAL_ADDRESS", "16 bytes out of bounds"),
        (".shared .b32 a[4]; .shared .b32 b[4]; ld.shared.u32 %r0, [a+16];", "ILLEGAL_ADDRESS", "out of bounds"),
        (".local .b32 a[4]; st.local.u32 [a+16], 0;", "ILLEGAL_ADDRESS", "out of bounds"),
        (".shared .b32 a[4]; mov.u64 %d0, a; ld.u32 %r0, [%d0];", "ILLEGAL_ADDRESS", "generic address"),
        ("ld.global.u32 %r0, [%x+2];", "MISALIGNED_ADDRESS", "misaligned"),
        (".shared .align 8 .b8 a[32]; ld.shared.v2.u64 {%d0, %d1}, [a];", "MISALIGNED_ADDRESS", "misaligned"),
    ],
)
def test_a_bad_access_is_caught(text, error, message, capfd):
    with failing(capfd, error, message):
        run(text, threads=2)


@pytest.mark.parametrize(
    "options", [{"grid": (0, 1, 1)}, {"grid": (1, 65536, 1)}, {"threads": 257}, {"shared": 48 * 1024 + 1}], ids=str
)
def test_the_limits_of_a_launch(options, capfd):
    with failing(capfd, "INVALID_VALUE", "cannot have"):
        run("", **options)


def test_unwritten_memory_is_nan():
    text = ".shared .f64 a[1]; ld.shared.f64 %d0, [a]; st.global.f64 [%y], %d0; st.shared.u64 [a], 0;"
    assert np.isnan(run(text, [0.0], size=2, grid=(2, 1, 1))).all()


def test_generic_addresses_reach_every_space():
    text = """
        .local .b64 own[1]; .shared .b64 tile[2];
        cvta.const.u64 %d0, table; mad.wide.u32 %d0, %t, 2, %d0; ld.u16 %d1, [%d0];
        cvta.local.u64 %d2, own; st.u64 [%d2], %d1; ld.local.u64 %d3, [own];
        cvta.shared.u64 %d4, tile; mad.wide.u32 %d4, %t, 8, %d4; st.u64 [%d4], %d3;
        cvta.to.shared.u64 %d5, %d4; ld.volatile.shared.u64 %d6, [%d5]; st.u64 [%yt], %d6;"""
    kernel = load(text, variables=".const .align 2 .b8 table[6] = {1, 2, 3};")
    assert run(kernel, size=3, threads=2).tolist() == [513, 3, -1]


def test_blocks_run_in_the_order_asked_for_and_variables_persist():
    text = """
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ctaid.z;
        mad.lo.u32 %r1, %r2, 3, %r1; mad.lo.u32 %r0, %r1, 2, %r0;
        membar.gl; atom.acq_rel.gpu.global.inc.u32 %r3, [tickets], 23;
        mad.wide.u32 %d0, %r0, 4, %y; st.global.u32 [%d0], %r3;"""
    kernel, tickets = load(text, variables=".global .align 4 .u32 tickets;"), []
    for order in ORDERS:
        with standin.order(order):
            tickets.append(run(kernel, np.zeros(1, "i4"), size=12, grid=(2, 3, 2)).tolist())
    assert tickets[:2] == [list(range(12)), list(range(23, 11, -1))]
    assert sorted(tickets[2]) == tickets[0] != tickets[2]


@pytest.mark.parametrize(("order", "tickets"), [("forward", [0, 32]), ("reverse", [32, 0])])
def test_warps_run_in_the_order_asked_for(order, tickets):
    with standin.order(order):
        assert run("atom.global.add.u64 %d0, [%x], 1; st.global.u64 [%yt], %d0;", threads=64)[::32].tolist() == tickets


@pytest.mark.parametrize(("stride", "sectors", "needed"), [(0, 2, 1), (8, 16, 16), (16, 32, 32), (64, 64, 64)])
def test_traffic_is_counted(stride, sectors, needed):
    text = f"""
        mad.wide.u32 %d0, %t, {stride}, %x; ld.global.f64 %d1, [%d0];
        fma.rn.f64 %d1, %d1, %d1, %d1; st.global.f64 [%yt], %d1;"""
    with standin.counting() as counts:
        run(text, np.ones(512), threads=64, grid=(3, 1, 1))
    assert (counts.load_sectors, counts.needed_load_sectors) == (3 * sectors, needed)
    assert (counts.store_sectors, counts.needed_store_sectors) == (3 * 16, 16)
    assert counts.load_bytes == counts.store_bytes == 8 * counts.multiply_adds == 8 * 3 * 64


@pytest.mark.parametrize(
    ("bits", "stride", "conflicts"),
    [(32, 0, 0), (32, 4, 0), (32, 8, 1), (32, 128, 31), (32, 132, 0), (64, 8, 0), (64, 16, 2), (64, 256, 30)],
)
def test_bank_conflicts_are_counted(bits, stride, conflicts):
    text = f".shared .b64 a[1024]; mov.u32 %r0, a; mad.lo.u32 %r0, %t, {stride}, %r0; ld.shared.b{bits} %d0, [%r0];"
    with standin.counting() as counts:
        run(text, threads=32)
    assert counts.bank_conflicts == conflicts


def test_calls_of_the_driver_are_counted():
    run("", grid=(9, 1, 1))
    with standin.counting() as counts:
        run("st.global.u64 [%y], 1;", [1, 2, 3], grid=(2, 2, 1))
        run("", grid=(3, 1, 1))
        call("cuMemFreeHost", made_by("cuMemHostAlloc", u64(8), 0))
    assert (counts.launches, counts.empty_launches, counts.blocks, counts.most_blocks, counts.waits) == (2, 1, 7, 4, 2)
    assert (counts.device_allocations, counts.frees, counts.pinned_allocations, counts.device_bytes) == (4, 4, 1, 0)
    assert (counts.host_to_device_bytes, counts.device_to_host_bytes) == (32, 16)


def test_a_new_thread_has_no_context():
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(DriverError, match="INVALID_CONTEXT"):
            thread.submit(run, "").result()
        thread.submit(call, "cuCtxSetCurrent", made_by("cuCtxGetCurrent")).result()
        assert thread.submit(run, "st.global.u64 [%y], 3;").result().tolist() == [3]


def test_a_fault_shows_at_the_next_wait_and_stays():
    kernel = load("")
    standin.inject_fault()
    submit(kernel, u64(), u64())
    for later in (lambda: call("cuCtxSynchronize"), lambda: submit(kernel, u64(), u64()), lambda: load("")):
        with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
            later()


def test_memory_runs_out():
    with standin.memory_limit(standin.totals().device_bytes + 1000):
        first = made_by("cuMemAlloc", u64(600))
        with pytest.raises(DriverError, match="OUT_OF_MEMORY"):
            made_by("cuMemAlloc", u64(600))
        call("cuMemFree", first)
        call("cuMemFree", made_by("cuMemAlloc", u64(600)))


def use_one_device_from_another():
    call("cuInit", 0)
    text = "st.global.u64 [%y], 1;"
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    kernel, memory, stream = load(text), made_by("cuMemAlloc", u64(8)), made_by("cuStreamCreate", 0)
    call("cuCtxPushCurrent", made_by("cuDevicePrimaryCtxRetain", 1))
    with pytest.raises(DriverError, match="INVALID_HANDLE"):
        run(kernel)
    with pytest.raises(DriverError, match="INVALID_HANDLE"):
        run(text, stream=stream)
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        call("cuMemsetD8Async", memory, 0, u64(8), None)
    submit(load(text), memory, memory)
    with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
        call("cuCtxSynchronize")
    call("cuCtxPopCurrent", None)
    assert run(kernel, stream=stream).tolist() == [1]


def test_two_devices_share_nothing():
    script = "from runtime.test_cuda_standin import *; use_one_device_from_another()"
    environment = os.environ | {"STANDIN_DEVICES": "2"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=environment, check=True, timeout=60
    )
