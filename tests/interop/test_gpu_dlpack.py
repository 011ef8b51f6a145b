"""DLPack for arrays on a GPU: nothing passes through the host unasked, and no value of tfc's changes from outside."""

import gc
import weakref

import numpy as np
import pytest
import torch
from support import driver_calls, standin
from support.cuda_tensor import CUDA, IS_COPIED, READ_ONLY, Borrowed, Tensor
from support.targets import GPU_TARGETS, needs

import tfc
from tfc.runtime import capsules
from tfc.runtime.gpu import GpuQueue

each_gpu, on_cuda = pytest.mark.parametrize("target", GPU_TARGETS), needs("cuda")
BASE = np.arange(12.0).reshape(3, 4)
twice = tfc.jit(lambda x: 2 * x, signature=("f64[m, n]",), target="cuda")


class Legacy(Tensor):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


class Reorderable(Tensor):
    def contiguous(self):
        return Tensor(self.read())


class Negated(Tensor):
    """As `z.conj().imag` is in PyTorch."""

    def is_conj(self):
        return False

    def is_neg(self):
        return True

    def resolve_conj(self):
        return self

    def resolve_neg(self):
        return Tensor(-self.read())


@pytest.mark.parametrize("is_versioned", [False, True])
@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f8", "c16"])
def test_capsules_agree_with_pytorchs(dtype, is_versioned):
    """On the host's memory, since its capsules have the same layout on any device."""
    data, version = BASE.astype(dtype), (1, 0) if is_versioned else None
    found = capsules.opened(torch.from_numpy(data)[1:].__dlpack__(max_version=version))
    assert found[1:] == ((capsules.HOST, 0), data[1:].ctypes.data, data.dtype, (2, 4), True)
    assert not capsules.opened(torch.from_numpy(data).T.__dlpack__(max_version=version)).is_row_major
    loan = capsules.Loan(data.ctypes.data, data.dtype, data.shape, is_copy=True)
    tensor, alive = torch.from_dlpack(loan.capsule((capsules.HOST, 0), is_versioned)), weakref.ref(loan)
    del loan
    assert (tensor.data_ptr(), tensor.tolist(), alive() is None) == (data.ctypes.data, data.tolist(), False)
    del tensor
    assert alive() is None


@each_gpu
def test_nothing_is_downloaded_for_a_question_or_against_copy_false(target, monkeypatch):
    x = tfc.asarray(BASE, device=target)
    monkeypatch.setattr(GpuQueue, "download", lambda *_: pytest.fail("it was downloaded"))
    assert x.__dlpack_device__() == ({"cuda": 2, "vulkan": 7}[target], 0)
    assert tfc.from_dlpack(x, copy=False) is tfc.asarray(x, copy=False) is x
    with pytest.raises(ValueError, match="only as a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(BufferError, match="not exported to the DLPack device"):
        x.__dlpack__(dl_device=(CUDA, 5))


@each_gpu
def test_a_consumer_may_ask_for_a_copy_on_the_host(target):
    x = tfc.asarray(BASE, device=target)
    copy = np.from_dlpack(x, device="cpu")
    copy += 1
    assert (copy.tolist(), x.tolist()) == ((BASE + 1).tolist(), BASE.tolist())


@needs("vulkan")
def test_vulkan_memory_is_not_exported():
    with pytest.raises(tfc.SharingError, match=r'(?s)does not export.*device="cpu"'):
        np.from_dlpack(tfc.asarray(BASE, device="vulkan"))


@on_cuda
@pytest.mark.parametrize("copy", [None, False])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 1, 5)])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_round_trip(dtype, shape, copy):
    data = np.asarray(np.random.default_rng(0).integers(0, 3, shape) * (1 + 2j if dtype[0] == "c" else 1), dtype)
    x = tfc.from_dlpack(Tensor(data), copy=copy)
    assert x.device is tfc.devices("cuda")[0]
    np.testing.assert_array_equal(Borrowed(x, copy=copy).read(), data, strict=True)
    np.testing.assert_array_equal(np.asarray(x), data, strict=True)


@standin.needed
@pytest.mark.parametrize(("copy", "copies"), [(None, 2), (True, 2), (False, 0)])
def test_nothing_passes_through_the_host(copy, copies):
    foreign = Tensor(BASE)
    twice(BASE)  # Its result is not read, so the next is not fetched early.
    with standin.counting() as counts:
        result = Borrowed(twice(tfc.from_dlpack(foreign, copy=copy)), copy=copy)
    assert (counts.host_to_device_bytes, counts.device_to_host_bytes) == (0, 0)
    assert (counts.device_to_device_bytes, counts.waits) == (copies * BASE.nbytes, 1)
    np.testing.assert_array_equal(result.read(), 2 * BASE)


@standin.needed
@pytest.mark.parametrize(
    ("kind", "offset", "copies"), [(Tensor, 0, 0), (Legacy, 0, 0), (Tensor, 32, 0), (Tensor, 8, 1)]
)
def test_an_argument_is_read_in_place_if_it_is_aligned(kind, offset, copies):
    foreign = kind(BASE, offset=offset)
    twice(BASE)
    with standin.counting() as counts:
        result = twice(foreign)
    assert (counts.device_to_device_bytes, counts.device_to_host_bytes) == (copies * BASE.nbytes, 0)
    assert not foreign.is_lent
    np.testing.assert_array_equal(result, 2 * BASE)


@on_cuda
def test_one_tensor_may_be_two_arguments_and_no_result_shares_it():
    foreign = Tensor(BASE)
    product, same = tfc.jit(lambda x, y: (x * y, x), target="cuda")(foreign, foreign)
    foreign.write(0)
    assert (product.tolist(), same.tolist()) == ((BASE**2).tolist(), BASE.tolist())


@on_cuda
def test_a_function_for_the_cpu_refuses_it():
    with pytest.raises(tfc.DeviceError, match="compiled for cpu, and its arguments are on cuda:0"):
        tfc.jit(tfc.sin)(Tensor(BASE))


@on_cuda
def test_a_change_of_an_argument_is_refused_and_not_lost():
    @tfc.jit(target="cuda")
    def add(x, y):
        x += y

    foreign, own = Tensor(BASE), tfc.asarray(BASE, device="cuda")
    with pytest.raises(tfc.ReadOnlyError, match="changes x, and tfc does not write"):
        add(foreign, own)
    with pytest.raises(tfc.ReadOnlyError):
        add(tfc.from_dlpack(foreign, copy=False), own)
    add(own, foreign)
    assert (own.tolist(), foreign.read().tolist()) == ((2 * BASE).tolist(), BASE.tolist())


@on_cuda
@pytest.mark.parametrize("read", [tfc.from_dlpack, tfc.asarray, twice])
def test_other_layouts_are_reordered_by_their_library_or_refused(read):
    scale = 2 if read is twice else 1
    np.testing.assert_array_equal(read(Reorderable(BASE, order="F")), scale * BASE)
    np.testing.assert_array_equal(read(Negated(BASE)), -scale * BASE)
    with pytest.raises(tfc.DTypeError, match="not row-major"):
        read(Tensor(BASE, order="F"))


@on_cuda
def test_copy_false_is_refused_where_a_copy_is_needed():
    for foreign in (Reorderable(BASE, order="F"), Negated(BASE), Tensor(BASE, offset=8)):
        with pytest.raises(tfc.SharingError, match="needs a copy"):
            tfc.from_dlpack(foreign, copy=False)
    with pytest.raises(tfc.SharingError, match="leaves cuda:0 only as a copy"):
        tfc.from_dlpack(Tensor(BASE), device="cpu", copy=False)
    assert tfc.from_dlpack(Tensor(BASE), device="cpu").device.target == "cpu"
    with pytest.raises(tfc.SharingError, match="read-only"):
        Borrowed(twice(BASE), max_version=None, copy=False)


@on_cuda
def test_an_unknown_dtype_is_refused():
    with pytest.raises(tfc.DTypeError, match="128 bits"):
        tfc.from_dlpack(Tensor(np.ones(2, np.longdouble)))


@on_cuda
def test_only_copy_false_sees_later_changes():
    foreign = Tensor(BASE)
    shared = tfc.from_dlpack(foreign, copy=False)
    closed_over = tfc.jit(lambda y: shared + y, target="cuda")
    values = [tfc.from_dlpack(foreign), tfc.asarray(foreign), shared.copy(), tfc.array(shared), shared.astype("f8")]
    values += [+shared, np.array(shared), shared.to_device("cpu"), closed_over(0.0), tfc.stop_gradient(shared)]
    foreign.write(7)
    assert [x.tolist() for x in values] == [BASE.tolist()] * len(values)
    for x in (shared, shared[1], shared.T, twice(shared) / 2, closed_over(0.0), Borrowed(shared).read()):
        assert np.unique(x).tolist() == [7]


@on_cuda
def test_a_shared_array_is_read_only_and_keeps_its_memory():
    foreign = Tensor(BASE)
    shared = tfc.from_dlpack(foreign, copy=False)
    with pytest.raises(tfc.ReadOnlyError):
        shared[0] = 1
    with pytest.raises(tfc.ReadOnlyError):
        shared.flags.writeable = True
    assert foreign.is_lent
    del shared
    gc.collect()
    assert not foreign.is_lent


@on_cuda
@pytest.mark.parametrize(("max_version", "flags"), [(None, None), ((1, 2), IS_COPIED)])
def test_a_consumer_that_writes_changes_no_array(max_version, flags):
    x = twice(BASE)
    earlier, foreign = x.copy(), Borrowed(x, max_version=max_version)
    foreign.write(0)
    assert foreign.flags == flags
    assert x.tolist() == earlier.tolist() == (2 * BASE).tolist()


@on_cuda
def test_arrays_that_were_computed_or_changed_on_the_host_are_exported():
    x = twice(BASE)
    x[0] = -1
    np.testing.assert_array_equal(Borrowed(x.T[::-1] + 1).read(), np.vstack([[-1] * 4, 2 * BASE[1:]]).T[::-1] + 1)
    assert Borrowed(x, copy=False).read()[0].tolist() == [-1] * 4


@on_cuda
@pytest.mark.parametrize("copy", [None, False])
def test_lent_memory_is_not_reused_until_it_is_given_back(copy):
    x = tfc.asarray(-BASE, device="cuda")
    foreign = Borrowed(twice(BASE), copy=copy)
    assert foreign.flags == (READ_ONLY if copy is False else IS_COPIED)
    tfc.release_memory()
    others = [Borrowed(twice(x), copy=copy) for _ in range(4)]
    assert foreign.address not in [other.address for other in others]
    np.testing.assert_array_equal(foreign.read(), 2 * BASE)
    foreign.let_go()
    # A result takes it, or the copy of one.
    results = [twice(x) for _ in range(4)]
    assert foreign.address in [Borrowed(y, copy=each).address for y in results for each in (False, copy)]


@standin.needed
def test_a_capsule_that_nobody_takes_gives_its_memory_back():
    x = twice(BASE)
    gc.collect()
    tfc.release_memory()
    with standin.counting() as counts:
        x.__dlpack__()
        tfc.release_memory()
    assert (counts.device_allocations, counts.device_bytes) == (1, 0)


@on_cuda
@pytest.mark.parametrize("is_old", [False, True])
def test_work_is_ordered_with_the_other_librarys_streams(is_old):
    foreign, x = Tensor(BASE), twice(BASE)
    tfc.release_memory()
    follow = ["cuEventRecord", "cuStreamSynchronize" if is_old else "cuCtxWaitEvent"]
    catch_up = ["cuCtxSynchronize"] if is_old else ["cuCtxRecordEvent", "cuCtxWaitEvent"]

    def calls_of(action):
        with driver_calls.recorded(is_old) as names:
            return action(), names

    # The producer orders tfc's stream after its own work, and all its later work comes after the copy.
    assert calls_of(lambda: tfc.from_dlpack(foreign))[1] == ["cuMemcpyAsync", *follow]
    assert foreign.streams == [x.device.gpu_queue().stream]
    shared = tfc.from_dlpack(foreign, copy=False)
    for read in (lambda: twice(foreign), lambda: twice(shared), shared.tolist):
        assert calls_of(read)[1] == catch_up
    borrowed, names = calls_of(lambda: Borrowed(x, stream=1234))
    assert names == ["cuMemcpyAsync", *follow]
    borrowed.let_go()
    assert [calls_of(lambda: twice(x))[1] for _ in range(2)] == [catch_up, []]


@on_cuda
@pytest.mark.parametrize("stream", [0, -2, "default"])
def test_what_is_no_stream_is_refused(stream):
    with pytest.raises(tfc.SharingError, match="not a CUDA stream"):
        twice(BASE).__dlpack__(stream=stream)


@on_cuda
def test_a_derivative_is_not_dropped():
    with pytest.raises(tfc.TracerError, match="drop its derivative"):
        tfc.grad(lambda x: Borrowed(x).read().sum())(twice(BASE))
