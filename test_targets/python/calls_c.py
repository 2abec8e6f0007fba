"""Allocates through the C library, and through a library of its own, whose path is the argument."""
import ctypes
import sys


def through_libc():
    ctypes.CDLL(None).malloc(5_000_001)


def through_own_library():
    ctypes.CDLL(sys.argv[1]).make_table(7_000_001)


through_libc()
through_own_library()
