"""The depth of a run.

By default it is quick: it leaves out the tests marked `slow`, and most cases of those marked `sampled(every)`.
`TFC_THOROUGH=1` runs them all. `TFC_ALL_DTYPES=1` does too, and takes each row of the op table in every dtype.
"""

import os
from collections import defaultdict

ALL_DTYPES = bool(os.environ.get("TFC_ALL_DTYPES"))
THOROUGH = ALL_DTYPES or bool(os.environ.get("TFC_THOROUGH"))


def quick_part(items):
    """Cases in one `xdist_group` share a compile, so they count as one case."""
    positions = defaultdict(dict)

    def is_kept(item):
        if not (sampled := item.get_closest_marker("sampled")):
            return True
        (every,), group = sampled.args, item.get_closest_marker("xdist_group")
        seen = positions[item.path, item.originalname, every]
        return seen.setdefault(group.args if group else item, len(seen)) % every == 0

    return [item for item in items if not item.get_closest_marker("slow") and is_kept(item)]
