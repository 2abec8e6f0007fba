"""How long `manalyze advise` takes."""

import json
from pathlib import Path

from running import MANALYZE, SOURCE, Command, build_program, record, run, statistic


def measure_advice(scratch: Path) -> None:
    trace = scratch / "trace"
    server = build_program(scratch, SOURCE / "test_targets/advice/request_server.cpp")
    record(trace, Command([server, "busy"]))
    advising = run(MANALYZE, "advise", trace, "--no-cache", "--json")
    print(f"Advice on {statistic(trace, 'allocations') + statistic(trace, 'releases'):,} events of five threads: "
          f"{advising.seconds:.1f} s, for {json.loads(advising.output)['replays']} replays\n")
