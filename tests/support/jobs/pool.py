"""pool.py METHOD: arrays go to a pool's workers and back, through pickles and pipes."""

import multiprocessing
import sys

import numpy


def square(array):
    scratch = [array + i for i in range(8)]
    return sum(part * part for part in scratch)


if __name__ == "__main__":
    arrays = [numpy.arange(i, i + 1_500_000) for i in range(12)]
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        results = pool.map(square, arrays, chunksize=1)
    print(all(numpy.array_equal(result, square(a)) for result, a in zip(results, arrays)))
