"""Checks tfc on the GPU, then times it beside PyTorch and JAX. The status is 1 after a failure, 3 if incomplete."""

import argparse
import os
import time
from pathlib import Path

from benchmarks.gpu import jobs
from benchmarks.gpu.contenders import PEERS
from benchmarks.gpu.kit import Kit
from benchmarks.gpu.problems import COPY, NETWORKS
from benchmarks.gpu.report import Report
from benchmarks.gpu.workers import DONE, FAILED, Job, run_jobs

# Shares of the time budget.
_FOR_THE_CHECKS, _FOR_ONE_JOB = 0.5, 0.4
# A worker may hold several arrays of 1 GiB, on the host and on the GPU.
_BYTES_OF_A_WORKER, _MOST_WORKERS = 8 << 30, 12


def _default_workers():
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_OF_A_WORKER, _MOST_WORKERS))


def parse_options():
    parser = argparse.ArgumentParser(prog="python KIT", description=__doc__)
    add = parser.add_argument
    add("--report", type=Path, default=Path("gpu-report"), help="the folder for the report (default: %(default)s)")
    add("--seconds", type=float, default=450, help="the time budget (default: %(default)s)")
    add("--match", action="append", default=[], help="run only what has this in its name; it can be repeated")
    add("--workers", type=int, default=_default_workers(), help="processes for the checks (default: %(default)s)")
    add("--peers-on-cpu", action="store_true", help="run PyTorch and JAX on the CPU, to try the kit without a GPU")
    options = parser.parse_args()
    if options.workers < 1 or not options.seconds > 0:
        parser.error("--workers and --seconds must be positive")
    return options


class Run:
    def __init__(self, folder, options, start):
        self.kit, self.options, self.start = Kit(folder, options.match), options, start
        manifest, suites = self.kit.manifest, {name: each.suite for name, each in Kit(folder).problems.items()}
        self.report = Report(manifest["arch"], manifest["small"], options.peers_on_cpu, suites, bool(manifest["match"]))

    def _outcomes(self, chosen, workers, share=1.0):
        """It prints each one, and keeps the report on disk up to date in case the run is cut short."""
        bench, budget = jobs.Bench(self.kit.folder, self.options.peers_on_cpu), self.options.seconds
        for job, outcome in run_jobs(chosen, bench, workers, self.start + share * budget, _FOR_ONE_JOB * budget):
            self.report.seconds = time.monotonic() - self.start
            print(f"{self.report.seconds:4.0f} s  {job.name}: {_summary(job, outcome)}", flush=True)
            yield job, outcome
            self.report.write(self.options.report)

    def find_libraries(self):
        names = ["tfc", *PEERS] if self.kit.problems else ["tfc"]
        for job, outcome in self._outcomes([Job(name, jobs.describe, (name,)) for name in names], self.options.workers):
            if outcome.status == DONE:
                self.report.libraries[job.name] = outcome.value
            elif outcome.status == FAILED and job.name in PEERS:
                self.report.unavailable[job.name] = outcome.value
            else:
                self._note_trouble(job, outcome)
        if caveats := self.report.caveats():
            print(f"The times will say nothing of a GPU's speed: {'; '.join(caveats)}.", flush=True)

    def check(self):
        """In parallel, since the driver's compiles and NumPy take far longer than the GPU. The long jobs go first."""
        problems = [name for name, problem in reversed(self.kit.problems.items()) if problem.signatures()]
        chosen = [Job(f"check {name}", jobs.check_problem, (name,)) for name in problems]
        chosen += [Job(f"check {name}", jobs.check_batch, (name,)) for name in self.kit.checks]
        for job, outcome in self._outcomes(chosen, self.options.workers, _FOR_THE_CHECKS):
            if outcome.status == DONE:
                self.report.passed.append(job.name)
            else:
                self._note_trouble(job, outcome)

    def time(self):
        """One job at a time. JAX's networks come last, by size, since their compiles can take minutes."""
        pairs = [
            (problem, library)
            for problem in self.kit.problems.values()
            for library in (["PyTorch"] if problem.suite == COPY else ["tfc", *PEERS])
            if library in self.report.libraries
        ]
        pairs.sort(key=lambda pair: pair[0].suite == NETWORKS and pair[1] == "JAX" and pair[0].network.largest)
        chosen = [Job(f"time {each.name}, {name}", jobs.time_problem, (each.name, name)) for each, name in pairs]
        for job, outcome in self._outcomes(chosen, 1):
            name, library = job.arguments
            if outcome.status == DONE:
                self.report.timings.setdefault(name, {}).update(outcome.value)
            elif library in PEERS:  # Its failure is not tfc's.
                self.report.left_out[job.name] = outcome.value
            else:
                self._note_trouble(job, outcome)

    def _note_trouble(self, job, outcome):
        (self.report.failed if outcome.status == FAILED else self.report.left_out)[job.name] = outcome.value


def _summary(job, outcome):
    if outcome.status == FAILED and job.name in PEERS:
        return f"unavailable: {outcome.value}"
    if outcome.status != DONE:
        return f"{outcome.status.upper()}: {outcome.value[:1500]}"
    if job.function is jobs.time_problem:
        return ", ".join(f"{name} {1e3 * figures['seconds']:.3f} ms" for name, figures in outcome.value.items())
    return outcome.value or f"passed in {outcome.seconds:.1f} s"


def main(folder, start):
    options = parse_options()
    run = Run(folder, options, start)
    if not run.kit.checks and not run.kit.problems:
        raise SystemExit("--match leaves nothing to run")
    options.report.mkdir(parents=True, exist_ok=True)
    # The driver keeps the machine code that it makes from PTX, so what the checks compile is ready for the timings.
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str((4 << 30) - 1))
    run.find_libraries()
    if "tfc" in run.report.libraries:
        run.check()
        run.time()
    print(f"\n{run.report.markdown()}The report is in {options.report}.")
    return 1 if run.report.failed else 3 if run.report.left_out else 0
