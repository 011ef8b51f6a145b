"""What a run has found, and what that says of the targets."""

import json
import statistics
from dataclasses import asdict, dataclass, field

from benchmarks.gpu.problems import COPY, NETWORKS, PERMUTATIONS, PRODUCTS, STREAMS
from benchmarks.harness import OURS, PEERS, Result

MOST_OVER_CUBLAS, LEAST_OF_COPY, MOST_OVER_PEERS = 1.25, 0.8, 1.0
_COLUMNS = (*OURS, "PyTorch", "JAX")


@dataclass
class Report:
    arch: str
    small: bool
    peers_on_cpu: bool
    # The suite of every problem that was packed, timed or not.
    suites: dict[str, str]
    is_partial: bool = False
    libraries: dict[str, str] = field(default_factory=dict)
    passed: list[str] = field(default_factory=list)
    # Each of these gives the reason.
    unavailable: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    # By problem and contender.
    timings: dict[str, dict[str, dict]] = field(default_factory=dict)
    seconds: float = 0.0

    def caveats(self):
        """Why the times say nothing of the targets."""
        reasons = {
            "the device is a stand-in on the CPU, not a GPU": "stand-in" in self.libraries.get("tfc", ""),
            "the peers ran on the CPU": self.peers_on_cpu,
            "the sizes are small": self.small,
        }
        return [reason for reason, holds in reasons.items() if holds]

    def _time(self, name, *libraries):
        """That of one of tfc's contenders, or of the fastest contender of some peers. None if there is none."""
        result = Result(name, seconds={key: each["seconds"] for key, each in self.timings.get(name, {}).items()})
        return result.seconds.get(libraries[0] if libraries[0] in OURS else result.best_of(*libraries))

    def _ratio(self, name, *peers):
        ours, theirs = self._time(name, "tfc"), self._time(name, *peers)
        return ours and theirs and ours / theirs

    def _of_suite(self, suite):
        return [name for name in self.suites if self.suites[name] == suite]

    def _bandwidth(self, name, contender):
        figures = self.timings.get(name, {}).get(contender)
        return figures and figures["bytes"] / figures["seconds"]

    def _copy_bandwidth(self):
        return next((self._bandwidth(name, "PyTorch") for name in self._of_suite(COPY)), None)

    def _share_of_copy(self, name):
        ours, copy = self._bandwidth(name, "tfc"), self._copy_bandwidth()
        return ours and copy and ours / copy

    def _over_both_peers(self, name):
        return self._time(name, "PyTorch") and self._time(name, "JAX") and self._ratio(name, *PEERS)

    def _verdict(self, target, suite, figure_of, combine, is_met):
        figures = list(map(figure_of, self._of_suite(suite)))
        known = list(filter(None, figures))
        figure, reasons = combine(known) if known else None, self.caveats()
        if self.failed:
            reasons.append("a check failed")
        if self.is_partial:
            reasons.append("only a part was packed")
        if not figures:
            reasons.append("none was packed")
        elif len(known) < len(figures):
            reasons.append(f"{len(known)} of {len(figures)} problems have all their times")
        verdict = f"not judged: {'; '.join(reasons)}" if reasons else "met" if is_met(figure) else "missed"
        return {"target": target, "figure": figure, "verdict": verdict}

    def verdicts(self):
        return [
            self._verdict(
                f"Large products over cuBLAS, the worst: at most {MOST_OVER_CUBLAS}",
                PRODUCTS,
                lambda name: self._ratio(name, "PyTorch"),
                max,
                lambda ratio: ratio <= MOST_OVER_CUBLAS,
            ),
            self._verdict(
                f"Elementwise maths and reductions, the least share of a copy's bandwidth: at least {LEAST_OF_COPY}",
                STREAMS,
                self._share_of_copy,
                min,
                lambda share: share >= LEAST_OF_COPY,
            ),
            self._verdict(
                f"Networks over the faster peer, the geometric mean: at most {MOST_OVER_PEERS}",
                NETWORKS,
                self._over_both_peers,
                statistics.geometric_mean,
                lambda ratio: ratio <= MOST_OVER_PEERS,
            ),
        ]

    def _row(self, name):
        times = [self._time(name, column) for column in _COLUMNS]
        share = self._share_of_copy(name) if self.suites[name] in (STREAMS, PERMUTATIONS) else None
        figures = [*(seconds and 1e3 * seconds for seconds in times), self._ratio(name, *PEERS), share]
        return f"| {name} | {' | '.join(map(_shown, figures))} |"

    def markdown(self):
        lines = [f"# tfc on CUDA, compiled for {self.arch}", ""]
        if caveats := self.caveats():
            lines += [f"**These times say nothing of a GPU's speed: {'; '.join(caveats)}.**", ""]
        lines += [f"- {name} {description}" for name, description in self.libraries.items()]
        lines += [f"- {name} is unavailable: {reason}" for name, reason in self.unavailable.items()]
        if copy := self._copy_bandwidth():
            lines.append(f"- A copy reads and writes {copy / 1e9:.0f} GB/s")
        for title, reasons in (("Failed", self.failed), ("Left out", self.left_out)):
            if reasons:
                lines += ["", f"## {title}", ""]
                lines += [f"- {name}: {' '.join(reason.split())[:400]}" for name, reason in reasons.items()]
        header = [*(f"{column}, ms" for column in _COLUMNS), "Over the faster peer", "Share of a copy's bandwidth"]
        lines += ["", "## Times", "", f"| Problem | {' | '.join(header)} |", f"|---|{'--:|' * len(header)}"]
        lines += map(self._row, self.timings)
        lines += ["", "## Targets", "", "| Target | Found | Verdict |", "|---|--:|---|"]
        lines += [f"| {each['target']} | {_shown(each['figure'])} | {each['verdict']} |" for each in self.verdicts()]
        counts = f"Checks passed: {len(self.passed)}. Failed: {len(self.failed)}. Left out: {len(self.left_out)}."
        return "\n".join([*lines, "", f"{counts} The run took {self.seconds:.0f} s.", ""])

    def write(self, folder):
        data = asdict(self) | {"caveats": self.caveats(), "verdicts": self.verdicts()}
        (folder / "report.json").write_text(json.dumps(data, indent=1), encoding="utf-8")
        (folder / "report.md").write_text(self.markdown(), encoding="utf-8")


def _shown(figure):
    return "" if figure is None else f"{float(f'{figure:.3g}'):g}"
