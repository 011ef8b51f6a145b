"""Each contender runs in a process of its own, so that no pool of threads is in another's way."""

import multiprocessing
import statistics
import time
import warnings

import numpy as np

_MAX_RUNS, _SECONDS, _LIMIT = 20, 0.5, 60


def _timed(function, arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _median(function, fresh):
    """Of at least two runs. The copies of the arguments are not timed."""
    times, start = [], time.perf_counter()
    while len(times) < 2 or (len(times) < _MAX_RUNS and time.perf_counter() - start < _SECONDS):
        times.append(_timed(function, fresh())[0])
    return statistics.median(times)


def numpy(program):
    """Its time, and its outcome."""
    function, arguments = program.port("numpy"), program.fresh()
    first, result = _timed(function, arguments)
    return first if first > 2 * _SECONDS else _median(function, program.fresh), program.compared(result, arguments)


def _tfc(program, expected):
    import tfc

    function, arguments = tfc.jit(program.port("numpy")), program.fresh()
    first, result = _timed(function, arguments)
    yield "first", first
    yield "right", program.agrees(program.compared(result, arguments), expected)
    del result, arguments
    yield "tfc", _median(function, program.fresh)


def _numba(program, _):
    for suffix in ("n", "np", "npr", "o", "op", "opr"):
        try:
            if function := program.port(f"numba_{suffix}"):
                function(*program.fresh())
                yield f"Numba {suffix}", _median(function, program.fresh)
        except Exception:  # Some ports no longer compile.
            continue


def _jax(program, _):
    import jax

    jax.config.update("jax_enable_x64", True)
    for suffix in ("jax", "jax_lib"):
        try:
            if port := program.port(suffix):

                def function(*arguments, port=port):
                    return jax.block_until_ready(port(*arguments))

                def fresh():
                    return jax.block_until_ready(program.fresh(jax.numpy.array))

                function(*fresh())
                yield suffix.replace("jax", "JAX").replace("_", " "), _median(function, fresh)
        except Exception:
            continue


def _serve(contender, program, expected, pipe):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for figure in contender(program, expected):
            pipe.send(figure)


def figures(program, expected, with_peers):
    """A port that has not finished within the limit is left out."""
    found, context = {}, multiprocessing.get_context("fork")
    for contender in (_tfc, _numba, _jax) if with_peers else (_tfc,):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(contender, program, expected, theirs))
        process.start()
        theirs.close()
        try:
            while ours.poll(_LIMIT):
                found.update([ours.recv()])
        except EOFError:
            pass
        process.kill()
        process.join()
    return found
