"""Makes objects in many kinds of frames. Each process prints, as one line of JSON, what Python itself says of their
stacks: tracemalloc gives the files and lines, and sys._getframe the functions."""
import asyncio
import contextlib
import functools
import json
import os
import sys
import threading
import tracemalloc

from probe import set_mark

tracemalloc.start(1000)
kept = []


def keep():
    """One object is pymalloc's, and the other malloc's."""
    names, frame = [], sys._getframe()
    while frame:
        names.append(frame.f_code.co_name)
        frame = frame.f_back
    for size in 300, 3000:
        kept.append((b"x" * size, names))
    return 0


def recurse(depth):
    return recurse(depth - 1) if depth else keep()


def generate():
    keep()
    yield
    yield from (keep() for _ in range(2))
    try:
        yield
    finally:
        keep()


async def serve(depth):
    keep()
    await asyncio.sleep(0)
    if depth:
        await asyncio.gather(serve(depth - 1), serve(depth - 1))
    async for _ in stream():
        keep()


async def stream():
    await asyncio.sleep(0)
    yield keep()


@contextlib.contextmanager
def managed():
    yield keep()
    keep()


class Shape:
    keep()

    def __init__(self):
        keep()

    @property
    def größe(self):
        return keep()

    def __getitem__(self, 索引):
        return keep()

    def __del__(self):
        keep()


@functools.lru_cache(maxsize=None)
def cached(number):
    return (number +
            keep() +

            keep())


def fail():
    try:
        raise ValueError(keep())
    except ValueError:
        keep()
    finally:
        keep()


def run_short_lived_code():
    """Each code object takes the address of the one before, but has another name, file and line."""
    for number in range(300):
        source = "\n" * number + f"def made_{number}(): keep()\nmade_{number}()"
        scope = {"keep": keep}
        exec(compile(source, f"/made/файл_{number}_🐍.py", "exec"), scope)
        scope.clear()


def work():
    recurse(50)
    list(generate())
    [keep() for _ in range(2)]
    {number: keep() for number in range(2)}
    sorted([1, 2], key=lambda number: keep())
    # Often enough for the interpreter to specialise and inline these calls.
    for number in range(30):
        Shape().größe
        Shape()[number]
        cached(number)
    with managed():
        fail()
    asyncio.run(serve(2))


class Finder:
    """Gets frames of the import machinery, and of modules that import others."""

    @staticmethod
    def find_spec(name, path, target):
        keep()


def import_modules():
    sys.meta_path.insert(0, Finder)
    for name in "csv", "fractions":
        __import__(name)


def report(objects):
    stacks = []
    for value, names in objects:
        if traceback := tracemalloc.get_object_traceback(value):
            lines = [[frame.filename, frame.lineno or 0] for frame in reversed(traceback)]
            stacks.append({"address": id(value), "lines": lines, "functions": names})
    set_mark(b"steady")
    print(json.dumps({"pid": os.getpid(), "stacks": stacks}), flush=True)


threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
work()
for thread in threads:
    thread.join()
run_short_lived_code()
if (child := os.fork()) == 0:
    inherited, kept = kept, []
    work()
    report(kept)
    os._exit(0)
os.waitpid(child, 0)
import_modules()
report(kept)
