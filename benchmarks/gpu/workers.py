"""Jobs in worker processes. A fault of the GPU spoils a process for good, and only killing it ends a hang."""

import multiprocessing
import time
import traceback
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any, NamedTuple

DONE, FAILED, LEFT_OUT = "done", "failed", "left out"


class Job(NamedTuple):
    name: str
    function: Callable
    arguments: tuple = ()


class Outcome(NamedTuple):
    status: str
    value: Any  # What the job returned, or why it did not.
    seconds: float = 0.0


def _serve(connection, shared):
    while True:
        job = connection.recv()
        try:
            connection.send((DONE, job.function(shared, *job.arguments)))
        except Exception as error:
            connection.send((FAILED, "".join(traceback.format_exception_only(error)).strip()))


class _Worker:
    def __init__(self, shared):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, shared), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, job):
        self.job, self.start = job, time.monotonic()
        self.connection.send(job)

    def outcome(self, deadline, job_seconds):
        """None while its job may go on."""
        seconds = time.monotonic() - self.start
        if self.connection.poll():
            try:
                return Outcome(*self.connection.recv(), seconds)
            except (EOFError, ConnectionError):
                self.process.join(5)
                return Outcome(FAILED, f"its process ended with status {self.process.exitcode}", seconds)
        if seconds >= job_seconds:
            return Outcome(LEFT_OUT, f"stopped after {seconds:.0f} s, the most for one job", seconds)
        return Outcome(LEFT_OUT, "stopped when the time was up", seconds) if time.monotonic() >= deadline else None

    def kill(self):
        self.process.kill()
        self.process.join(10)
        self.connection.close()


def run_jobs(jobs, shared, count, deadline, job_seconds):
    """Yields each job with its outcome, as it ends. A job is a call of `function(shared, *arguments)`."""
    waiting, idle, busy = deque(jobs), [], []
    try:
        while busy or (waiting and time.monotonic() < deadline):
            while waiting and len(busy) < count and time.monotonic() < deadline:
                busy.append(idle.pop() if idle else _Worker(shared))
                busy[-1].begin(waiting.popleft())
            wait([worker.connection for worker in busy], 0.25)
            for worker in list(busy):
                if outcome := worker.outcome(deadline, job_seconds):
                    busy.remove(worker)
                    if outcome.status == DONE:
                        idle.append(worker)
                    else:
                        worker.kill()
                    yield worker.job, outcome
        for job in waiting:
            yield job, Outcome(LEFT_OUT, "the time was up")
    finally:
        for worker in (*idle, *busy):
            worker.kill()
