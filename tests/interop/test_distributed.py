"""`tfc.distributed.einsum` on a cluster of two processes."""

import functools
import os
import signal
import sys
from pathlib import Path

import cotengra
import distributed
import numpy as np
import pytest

import tfc
from tfc.distributed import contraction
from tfc.distributed.slices import choose_slices
from tfc.frontend.driver.compilation import Compilation

pytestmark = pytest.mark.xdist_group("dask")

random = np.random.default_rng(0)
OPEN = "abx,bcd,de,eca->x"
SHAPES = [(3, 4, 2), (4, 2, 3), (3, 4), (4, 2, 3)]
OPERANDS = [random.normal(size=shape) + 1j * random.normal(size=shape) for shape in SHAPES]
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-12, strict=True)


class Watcher(distributed.SchedulerPlugin):
    """It notes each finished task of slices, and kills the worker that finishes number `kill_at`."""

    def __init__(self, cluster):
        self.cluster, self.finished, self.kill_at, self.lost = cluster, [], None, []

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory") and str(key).startswith("contract_slices"):
            self.finished.append((key, worker))
            if len(self.finished) == self.kill_at:
                (nanny,) = (nanny for nanny in self.cluster.workers.values() if nanny.worker_address == worker)
                os.kill(nanny.pid, signal.SIGKILL)

    def remove_worker(self, scheduler, worker, **kwargs):
        self.lost.append(worker)


@pytest.fixture(scope="module")
def client():
    # Without a dashboard the scheduler still serves HTTP, by default on a fixed port.
    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **options) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def watcher(client):
    client.cluster.scheduler.add_plugin(watcher := Watcher(client.cluster), name="watcher")
    yield watcher
    client.cluster.scheduler.remove_plugin("watcher")


def loss(einsum, operands):
    return tfc.sum(abs(einsum(OPEN, *operands)) ** 2)


@pytest.fixture
def sliced(client):
    return functools.partial(tfc.distributed.einsum, client=client, max_size=4)


@pytest.mark.slow
def test_value_and_gradient_take_one_compile_and_one_pass_each(sliced, watcher, monkeypatch):
    compiles, binary = [], Compilation.binary
    monkeypatch.setattr(Compilation, "binary", lambda self: compiles.append(self) or binary(self))
    contraction._compile.cache_clear()
    assert_close(sliced(OPEN, *OPERANDS), np.einsum(OPEN, *OPERANDS))
    slices = len(watcher.finished)
    value, gradients = tfc.value_and_grad(loss, 1)(sliced, OPERANDS)
    expected_value, expected = tfc.value_and_grad(loss, 1)(tfc.einsum, OPERANDS)
    for found, wanted in zip([value, *gradients], [expected_value, *expected]):
        assert_close(found, wanted)
    assert slices > 1
    assert (len(compiles), len(watcher.finished)) == (1, 3 * slices)


def test_forward_mode_and_the_tape(sliced):
    def of_first(einsum):
        return lambda x: loss(einsum, [x, *OPERANDS[1:]])

    x = OPERANDS[0]
    assert_close(*(tfc.jvp(of_first(einsum), (x,), (x[::-1],))[1] for einsum in (sliced, tfc.einsum)))
    of_first(sliced)(variable := tfc.variable(x)).backward()
    assert_close(variable.grad, tfc.grad(of_first(tfc.einsum))(x))


def test_under_jit_with_sizes_that_it_specialises(sliced):
    gradients = tfc.jit(tfc.grad(functools.partial(loss, sliced)), dynamic=True)(OPERANDS)
    for found, wanted in zip(gradients, tfc.grad(loss, 1)(tfc.einsum, OPERANDS)):
        assert_close(found, wanted)


def test_a_second_derivative_is_refused(sliced):
    with pytest.raises(tfc.MissingRuleError, match=r"distributed\.einsum"):
        tfc.hvp(lambda x: loss(sliced, [x, *OPERANDS[1:]]), OPERANDS[:1], OPERANDS[:1])


def test_a_sliced_result_with_diagonals_and_broadcasts(client):
    operands = [random.normal(size=shape) for shape in [(2, 3, 3), (1, 3, 2), (2,)]]
    cotangent = random.normal(size=(2, 2, 3))

    def value_and_gradients(einsum):
        value, pull_back = tfc.vjp(functools.partial(einsum, "...ii,...ij,k->...ji"), *operands)
        return value, *pull_back(cotangent)

    sliced = functools.partial(tfc.distributed.einsum, client=client, max_size=3)
    for found, wanted in zip(value_and_gradients(sliced), value_and_gradients(tfc.einsum)):
        assert_close(found, wanted)


def test_the_slices_of_a_given_tree_are_kept(client, watcher):
    a, b = random.integers(-9, 9, size=(2, 5, 5))
    tree = cotengra.array_contract_tree(["pq", "qr"], "rp", shapes=[a.shape, b.shape], canonicalize=False)
    with client.as_current():
        result = tfc.distributed.einsum("ij,jk->ki", a, b, max_size=100, optimize=tree.remove_ind("q"))
    np.testing.assert_array_equal(result, (a @ b).T, strict=True)
    assert len(watcher.finished) == 5
    with pytest.raises(tfc.ArgumentError, match="another contraction"):
        tfc.distributed.einsum("ij,jk->ik", a, b, client=client, max_size=100, optimize=tree)


def test_the_example_of_the_docs(client):
    page = (Path(__file__).parents[2] / "docs" / "distributed.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], example := {})
    expected = tfc.einsum("abc,ade,bdf,cef->", *example["tensors"])
    assert_close(example["tetrahedron"](example["tensors"], client), expected)


def test_an_empty_contraction_is_zero(sliced):
    assert sliced("ij,jk", np.ones((2, 0)), np.ones((0, 1))).tolist() == [[0], [0]]


@pytest.mark.parametrize("max_size", [1, 30, 500])
def test_no_intermediate_of_a_slice_is_larger_than_max_size(max_size):
    inputs, output, _, sizes = cotengra.utils.lattice_equation([4, 4], d_min=4)
    slicing = choose_slices([*map(tuple, inputs), tuple(output)], sizes, max_size, "greedy")
    subscripts, shapes = slicing.one_slice()
    assert cotengra.einsum_tree(subscripts, *shapes[:-1], optimize=slicing.path).max_size() <= max_size


def test_without_optimising_the_path_goes_from_left_to_right():
    slicing = choose_slices([("i",)] * 5, {"i": 2}, 2, False)
    assert slicing.path == ((0, 1), (0, 2), (0, 1))


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"max_size": 0}, tfc.ArgumentError, "max_size is 0"),
        ({"max_size": "1GB"}, tfc.ArgumentError, "number of elements"),
        ({"client": None}, tfc.ArgumentError, "no current Dask client"),
        ({"client": 3}, tfc.DTypeError, "client is a int"),
        ({"optimize": "best"}, tfc.ArgumentError, "cannot use optimize"),
        ({"optimize": [(0, 9)]}, tfc.ArgumentError, "not a step of a path"),
    ],
)
def test_bad_options(sliced, options, error, match):
    with pytest.raises(error, match=match):
        sliced(OPEN, *OPERANDS, **options)


def test_a_missing_extra_says_how_to_install_it(sliced, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tfc.MissingPackageError, match=r'pip install "\.\[dask\]"'):
        sliced(OPEN, *OPERANDS)


@pytest.mark.slow
def test_a_worker_killed_halfway_changes_no_bit(sliced, watcher):
    def value_and_gradients():
        value, gradients = tfc.value_and_grad(loss, 1)(sliced, OPERANDS)
        return [x.tolist() for x in (value, *gradients)]

    undisturbed, tasks = value_and_gradients(), len(watcher.finished)
    watcher.kill_at = tasks + 3 * tasks // 4  # In the middle of the second run's backward pass.
    assert value_and_gradients() == undisturbed
    assert watcher.lost == [watcher.finished[watcher.kill_at - 1][1]]
    assert len(watcher.finished) > 2 * tasks  # What it held was computed again.
