"""Waits for lines of input. For each, a thread that has run from the start keeps 1,000 objects and 100 large blocks."""
import sys
import threading

kept = ["%0200d" % number for number in range(50_000)]


def handle():
    for _ in range(1000):
        kept.append(b"x" * (300 + len(kept) % 2))
    for _ in range(100):
        kept.append(b"x" * (3000 + len(kept) % 2))


def serve():
    print("ready", flush=True)
    while sys.stdin.readline():
        handle()
        print("ready", flush=True)


thread = threading.Thread(target=serve)
thread.start()
thread.join()
