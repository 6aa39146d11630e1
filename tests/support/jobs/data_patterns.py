"""Ways to hold data, with no framework: `data_patterns.py NAME broken|mended`."""

import mmap
import multiprocessing
import random
import sys
import time

import numpy

MIB = 1 << 20


def part(number):
    return numpy.full(MIB // 4, number, numpy.float32)


def joined(mended):
    if mended:
        whole = numpy.empty((240, MIB // 4), numpy.float32)
        for number in range(240):
            whole[number] = part(number)
    else:
        parts = [part(number) for number in range(240)]
        whole = numpy.stack(parts)


def joined_on_one_line(mended):
    numpy.concatenate([numpy.ones(MIB // 8) for _ in range(24 if mended else 240)])


def results_kept(mended):
    results = []
    for number in range(240):
        scores = numpy.full((8, MIB // 4), number, numpy.float32).sum(0)
        results.append(scores.max() if mended else scores)


def shuffle_buffer(mended):
    buffer, choices = [], random.Random(0)
    for number in range(400):
        buffer.append(part(number))
        if len(buffer) > (8 if mended else 240):
            buffer.pop(choices.randrange(len(buffer))).sum()


def produce(queue):
    for number in range(130):
        queue.put(numpy.full(MIB // 2, number, numpy.float32))


def managers_queue(mended):
    context = multiprocessing.get_context("fork")
    queue = context.Manager().Queue(4 if mended else 110)
    worker = context.Process(target=produce, args=(queue,))
    worker.start()
    while not queue.full():
        time.sleep(0.05)
    for _ in range(130):
        queue.get()
    worker.join()


def loading(_):
    images = []
    for number in range(240):
        images.append(part(number))
        time.sleep(0.004)


def small_objects(_):
    # A rise gets the line at which it is sampled, which on a busy machine is a while later.
    rows = [{"id": n, "name": f"{n}.jpg"} for n in range(1_000_000)], time.sleep(0.5)
    return rows


def mostly_untouched(_):
    blocks = [numpy.zeros(1 << 30, "u1"), numpy.empty(1 << 30, "u1")]
    blocks.append(mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE))
    blocks[0][: 64 * MIB] = 1
    time.sleep(0.5)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2] == "mended")
