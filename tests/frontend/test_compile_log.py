"""`TFC_LOG=compile`, and the cache's way past the passes."""

import numpy as np
import pytest

import tfc


@pytest.fixture
def log(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("TFC_LOG", "compile")
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path))
    return lambda: capsys.readouterr().err


def halved(x):
    return x / 2 if x.shape[0] < 9 else x


def test_it_says_what_was_compiled_and_why(log):
    f = tfc.jit(halved)
    for x, what, why in [
        (np.ones(2), "compiled halved(f64[2])", "its first call"),
        (np.ones(3), "compiled halved(f64[x_0])", "x is f64[3], and was f64[2]"),
        (np.ones(4), "", ""),
        (np.ones(9), "compiled halved(f64[x_0])", "holds only for x_0"),
        (np.ones(2, np.float32), "compiled halved(f32[2])", "new dtypes"),
    ]:
        f(x)
        text = log()
        assert what in text and why in text
        assert all(stage in text for stage in ("trace", "passes", "kernels", "IREE")) if what else not text


def test_a_known_trace_skips_the_passes_and_a_moved_one_the_compiler(log):
    def make(lines_before, scale=2):
        namespace = {}
        exec("\n" * lines_before + f"def f(x): return x * {scale}", namespace)
        assert float(tfc.jit(namespace["f"])(3.0)) == 3 * scale
        return log()

    assert "IREE" in make(0)
    assert "from the cache" in (text := make(0)) and "passes" not in text
    assert "from the cache" in (text := make(5)) and "passes" in text
    assert "IREE" in make(0, scale=4)


def test_a_trace_with_a_rule_is_not_taken_for_one_with_another(log):
    for slope in (2.0, 3.0):
        f = tfc.custom_jvp(lambda x: x)
        f.defjvp(lambda xs, dxs, slope=slope: (xs[0], slope * dxs[0]))
        assert float(tfc.jit(tfc.grad(f))(1.0)) == slope


def test_an_unknown_topic_is_refused(log, monkeypatch):
    monkeypatch.setenv("TFC_LOG", "all")
    with pytest.raises(tfc.ArgumentError, match="Set it to compile"):
        tfc.jit(halved)(np.ones(2))
