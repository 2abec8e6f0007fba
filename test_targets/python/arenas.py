"""Leaves pymalloc's heap in disorder, and has it describe itself on standard error at the mark "steady"."""
import gc
import os
import random
import sys

from probe import set_mark


class Point:
    def __init__(self, x):
        self.x = x


def make_points():
    return [Point(None) for _ in range(30_000)]


def grow_and_shrink(chance):
    buffer = bytearray(chance.randrange(700))
    buffer += bytes(chance.randrange(700))
    del buffer[chance.randrange(len(buffer) + 1):]
    return buffer


chance = random.Random(1)
points = make_points()
texts = ["x" * chance.randrange(600) for _ in range(100_000)]
buffers = [grow_and_shrink(chance) for _ in range(20_000)]
del texts[20_000:70_000], texts[::2], buffers[::3]
gc.disable()
set_mark(b"warm")
set_mark(b"steady")
sys._debugmallocstats()
os.write(1, b"steady\n")
if "wait" in sys.argv:
    os.read(0, 1)
