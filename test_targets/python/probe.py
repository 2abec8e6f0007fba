"""What the Python test programs share."""
import ctypes
import sys

# Looked up now, so that setting a mark makes no objects.
set_mark = getattr(ctypes.CDLL(None), "mprofiler_mark", lambda name: None)


def rss_anon_kib():
    with open("/proc/self/status") as status:
        return int(next(line.split()[1] for line in status if line.startswith("RssAnon")))


def report_steady():
    """Sets the mark "steady" and prints RssAnon. With the argument "wait", it then waits for a line of input."""
    set_mark(b"steady")
    print(f"steady rss_anon_kib={rss_anon_kib()}", flush=True)
    if "wait" in sys.argv:
        sys.stdin.readline()
