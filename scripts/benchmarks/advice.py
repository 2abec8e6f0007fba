"""How long `manalyze advise` takes."""

import json
from pathlib import Path

from running import MANALYZE, SOURCE, Command, build_program, record, run


def measure_advice(scratch: Path) -> None:
    trace = scratch / "trace"
    server = build_program(scratch, SOURCE / "test_targets/advice/request_server.cpp")
    record(trace, Command([server, "busy"]))
    advising = run(MANALYZE, "advise", trace, "--no-cache", "--json")
    events = json.loads(run(MANALYZE, "summary", trace, "--no-cache", "--json").output)["events"]
    print(f"Advice on {events:,} events of five threads: "
          f"{advising.seconds:.1f} s, for {json.loads(advising.output)['replays']} replays\n")
