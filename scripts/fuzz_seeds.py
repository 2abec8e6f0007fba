"""Usage: fuzz_seeds.py FOLDER LOG...    Writes first inputs for the fuzzers into FOLDER/log and FOLDER/ring."""

import struct
import subprocess
import sys
from pathlib import Path


def plain_chunks(log: bytes) -> bytes:
    plain = b""
    offset = 24
    while offset < len(log):
        kind, count, _, stored_size = struct.unpack_from("<H2xIII", log, offset + 12)
        stored = log[offset + 40:offset + 40 + stored_size]
        raw = subprocess.run(["zstd", "-dc"], input=stored, capture_output=True, check=True).stdout
        plain += struct.pack("<BH", kind, min(count, 0xffff)) + len(raw).to_bytes(3, "little") + raw
        offset += 40 + stored_size
    return plain


def commit(ring: int, record_type: int, details: int, order_step: int, *words: int) -> bytes:
    record = [order_step << 32 | details << 8 | record_type, *words]
    return struct.pack(f"<BB{len(record)}Q", ring | 16, len(record), *record)


def ring_commits() -> bytes:
    """Two threads, a stack, an allocation, a failed realloc, a release and a mapping; see ring_records.h."""
    return b"".join([
        commit(0, 8, 3, 0, 100, 0), commit(1, 8, 3, 0, 101, 0), commit(0, 10, 4, 0, 0, 0x401000, 0x402000),
        commit(0, 11, 2, 0, 1), commit(0, 0, 1, 1, 0x5000, 24 << 32 | 1), commit(1, 1, 3, 2, 0x5000),
        commit(1, 6, 1, 0), commit(0, 1, 7, 2, 0x5000), commit(0, 12, 2, 0, 0x61),
        commit(0, 4, 4 << 6 | 10, 1, 0x7000, 4096, 0, 1),
    ])


def main(folder: Path, logs: list[Path]) -> None:
    for name in "log", "ring":
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "ring/seed").write_bytes(ring_commits())
    for index, log in enumerate(logs):
        (folder / f"log/whole-{index}").write_bytes(log.read_bytes())
        (folder / f"log/plain-{index}").write_bytes(plain_chunks(log.read_bytes()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(log) for log in sys.argv[2:]])
