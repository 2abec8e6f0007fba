"""The glibc that the test programs run on, which scripts/test-glibcs makes another than this machine's."""

import functools
import re
from pathlib import Path

from harness import program, run


@functools.cache
def glibc_folder():
    """The folder of its libc."""
    listing = run(program("fragmentation/leak"), env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    return Path(re.search(r"libc\.so\.6 => (.*)/libc\.so\.6", listing)[1])


@functools.cache
def glibc_minor():
    """36 for glibc 2.36."""
    return int(re.search(rb"release version 2\.(\d+)", (glibc_folder() / "libc.so.6").read_bytes())[1])
