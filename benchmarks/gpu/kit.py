"""The contents of a kit, in the folder where they are staged or unpacked."""

import json
from functools import cached_property

from benchmarks.gpu.checks import batches
from benchmarks.gpu.problems import problems


class Kit:
    """`match` keeps the checks and the problems whose names contain one of its texts."""

    def __init__(self, folder, match=()):
        self.folder, self.match = folder, match
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.artifacts = folder / "artifacts"

    def _chosen(self, named):
        filters = self.manifest["match"], self.match
        return {x.name: x for x in named if all(any(text in x.name for text in texts or [""]) for texts in filters)}

    @cached_property
    def checks(self):
        return self._chosen(batches(self.manifest["small"]))

    @cached_property
    def problems(self):
        return self._chosen(problems(self.manifest["small"], sorted(self.folder.glob("networks/*.json"))))
