"""Annotations as Python objects: 780 MiB, and no block over 64 KiB but the list.

small_objects.py [WORKERS]

Forked workers read them in shuffled order, as a loader's do, and so copy the pages.
"""

import multiprocessing
import random
import sys
from array import array
from typing import Any, Iterable

rows: "list[dict[str, Any]]" = [
    {"id": i, "name": f"img_{i:09d}.jpg", "box": [i * 0.5, i * 0.25, 1.0 + i, 2.0 + i]}
    for i in range(1_500_000)
]


def read(order: Iterable[int]) -> int:
    return sum(int(rows[i]["box"][2]) for i in order)


if workers := int(sys.argv[1]) if sys.argv[1:] else 0:
    shuffled = array("i", range(len(rows)))
    random.Random(0).shuffle(shuffled)
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        print("digest", sum(pool.map(read, [shuffled[n::workers] for n in range(workers)], 1)))
else:
    print("digest", read(range(len(rows))))
