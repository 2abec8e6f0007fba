"""Changes between three functions every few milliseconds, and prints how much CPU time each has had."""
import json
import random
import time
import zlib

DATA = random.Random(1).randbytes(100_000)


def count(rounds):
    total = 0
    for number in range(rounds):
        total += number


def heavy():
    count(150_000)


def light():
    count(50_000)


def squeeze():
    zlib.compress(DATA)


def rest():
    time.sleep(0.002)


spent = {"heavy": 0, "light": 0, "squeeze": 0, "rest": 0}
while sum(spent.values()) < 1.5:
    for function in heavy, light, squeeze, rest:
        began = time.process_time()
        function()
        spent[function.__name__] += time.process_time() - began
print(json.dumps(spent))
