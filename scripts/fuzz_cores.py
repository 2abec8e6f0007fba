"""Usage: fuzz_cores.py FOLDER READER
Writes the core that READER's fuzzer damages to FOLDER/cores/READER, and first inputs into FOLDER/corpus/READER.
A core that is there already is kept, since inputs and findings are edits of it."""

import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "test_targets/cores/mixed_heap.c"
LIBRARIES = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}
PAGE = 4096
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
PT_NOTE = 4


def dump_core(folder: Path, reader: str) -> Path:
    """Also copies the mapped files into `folder`/root."""
    program = folder / f"{reader}_program"
    subprocess.run(["clang", "-O1", "-fno-builtin", "-pthread", SOURCE, "-o", program], check=True)
    command = [str(program), "small"] if reader == "core" else [str(program)]
    environment = {"MALLOC_ARENA_MAX": "1" if reader == "core" else "3", "LD_PRELOAD": LIBRARIES.get(reader, "")}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None and process.stdout.readline() == b"ready\n"
        subprocess.run(["gcore", "-o", folder / reader, str(process.pid)], check=True, capture_output=True)
        maps = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    for path in {line[line.index("/"):] for line in maps if "/" in line}:
        copy = folder / "root" / path[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return folder / f"{reader}.{process.pid}"


def needed_notes(notes: bytes) -> bytes:
    """NT_PRSTATUS, NT_PRPSINFO, NT_AUXV and NT_FILE."""
    kept = b""
    while notes:
        name_size, size, kind = struct.unpack_from("<III", notes)
        length = 12 + (name_size + 3) // 4 * 4 + (size + 3) // 4 * 4
        kept += notes[:length] if kind in (1, 3, 6, 0x46494c45) else b""
        notes = notes[length:]
    return kept


def split_core(core: bytes) -> tuple[bytes, bytes]:
    """Lays a core out as the kernel does. Gives its headers and notes, and the rest."""
    count, = struct.unpack_from("<H", core, 56)
    headers = [list(PROGRAM_HEADER.unpack_from(core, 64 + index * PROGRAM_HEADER.size)) for index in range(count)]
    contents = [core[header[2]:header[2] + header[5]] for header in headers]
    assert headers[0][0] == PT_NOTE
    notes = needed_notes(contents[0])
    headers[0][2], headers[0][5] = 64 + count * PROGRAM_HEADER.size, len(notes)
    rest = bytes(-(headers[0][2] + len(notes)) % PAGE)
    for header, content in zip(headers[1:], contents[1:]):
        header[2] = headers[0][2] + len(notes) + len(rest)
        rest += content
    without_sections = core[:40] + bytes(8) + core[48:60] + bytes(4)
    return without_sections + b"".join(PROGRAM_HEADER.pack(*header) for header in headers) + notes, rest


def main(folder: Path, reader: str) -> None:
    core, corpus = folder / "cores" / reader, folder / "corpus" / reader
    if core.exists():
        return
    core.parent.mkdir(parents=True, exist_ok=True)
    corpus.mkdir(parents=True, exist_ok=True)
    dump_core(core.parent.resolve(), reader).rename(core)
    if reader == "core":
        head, rest = split_core(core.read_bytes())
        core.write_bytes(head + rest)
        (corpus / "head").write_bytes(head)
        subprocess.run(["zstd", "-qf", "--no-check", core, "-o", corpus / "compressed"], check=True)
        return
    # See Edit in heap_fuzzer.cpp. Each input has a first byte, and one to four edits.
    numbers = random.Random(1)
    for index in range(400):
        (corpus / f"edits-{index}").write_bytes(numbers.randbytes(1 + 16 * (index % 4 + 1)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
