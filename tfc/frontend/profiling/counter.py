"""The sampling process. It counts the values of a word in a shared file until its input ends, and prints the counts.

It is run as a script, and imports nothing of tfc, so that it starts at once.
"""

import json
import mmap
import random
import select
import sys
from collections import Counter

_MEAN_SECONDS_BETWEEN = 0.0005


def count_values(descriptor: int) -> Counter[int]:
    word, counts = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)).cast("q"), Counter[int]()
    print(flush=True)
    # A fixed period could fall in step with a loop.
    while not select.select([sys.stdin], [], [], random.uniform(0, 2 * _MEAN_SECONDS_BETWEEN))[0]:
        counts[word[0]] += 1
    return counts


if __name__ == "__main__":
    print(json.dumps(list(count_values(int(sys.argv[1])).items())))
