"""The text of times and of profiles."""

from __future__ import annotations

import linecache
import os
from collections import Counter
from collections.abc import Iterator

from tfc.codegen.profiling.sites import Overhead, Site
from tfc.ir.source import SourceLine

_LEAST_SHARE = 0.005
_FUSED_NOTE = "+ shares a kernel with the line above. They are measured together, and listed by their estimated cost."


def format_time(seconds: float) -> str:
    for factor, unit in ((1e9, "ns"), (1e6, "us"), (1e3, "ms")):
        if factor * seconds < 999.5:
            return f"{factor * seconds:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:.0f} s"


def format_profile(samples: Counter[Site], seconds: float) -> Iterator[str]:
    """`seconds` is the time of one call, which the sites share as they do the samples."""
    total = samples.total()
    yield f"profile: {total} samples, median {format_time(seconds)} while sampled"
    shown = [(site, count) for site, count in samples.most_common() if count >= _LEAST_SHARE * total]
    groups = [site for site, _ in shown if not isinstance(site, Overhead)]
    width = max((len(_place(line)) for lines in groups for line in lines), default=0)

    def measure(count: int) -> str:
        return f"{count / total:8.1%} {format_time(seconds * count / total):>9}"

    for site, count in shown:
        if isinstance(site, Overhead):
            yield f"{measure(count)}  ({site.value})"
            continue
        for position, line in enumerate(site):
            start = "+".rjust(len(measure(count))) if position else measure(count)
            yield f"{start}  {_place(line):{width}}  {linecache.getline(line.file, line.line).strip()}".rstrip()
    if rest := total - sum(count for _, count in shown):
        yield f"{measure(rest)}  ({len(samples) - len(shown)} more, each below {_LEAST_SHARE:.1%})"
    if any(lines[1:] for lines in groups):
        yield _FUSED_NOTE


def _place(line: SourceLine) -> str:
    return f"{line.file.removeprefix(os.path.join(os.getcwd(), ''))}:{line.line}"
