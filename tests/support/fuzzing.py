"""Hypothesis with a fixed seed. `TFC_FUZZ_EXAMPLES` and `TFC_FUZZ_SEED` make a longer run, or another one."""

import os

import hypothesis


def fuzzed(examples, **options):
    settings = hypothesis.settings(
        max_examples=int(os.environ.get("TFC_FUZZ_EXAMPLES", examples)),
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        **options,
    )
    return lambda test: hypothesis.seed(int(os.environ.get("TFC_FUZZ_SEED", "0")))(settings(test))
