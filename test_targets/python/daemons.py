"""Forks and then exits, while daemon threads call malloc without the GIL from deep within Python frames."""
import ctypes
import os
import threading
import time
import zlib

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
libc.malloc.argtypes = [ctypes.c_size_t]


def churn(depth):
    if depth:
        return churn(depth - 1)
    while True:
        libc.free(libc.malloc(1000))
        zlib.compress(b"x" * 100)


for _ in range(4):
    threading.Thread(target=churn, args=(300,), daemon=True).start()
for _ in range(3):
    time.sleep(0.01)
    if (child := os.fork()) == 0:
        os._exit(len([str(number) for number in range(1000)]) % 1000)
    assert os.waitpid(child, 0)[1] == 0
print("done")
