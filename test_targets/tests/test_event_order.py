"""The events of all threads stand in the order in which they happened."""

import pytest
from harness import manalyze_json, program, record


@pytest.mark.parametrize("arguments", [[], ["without-clock"]])
def test_calls_that_a_lock_orders_keep_that_order(trace, arguments):
    record(trace, program("behaviour/relay"), *arguments)
    events = manalyze_json("events", trace, "--site", "carry", "--frames", 1, "--limit", 100000)["events"]
    assert [(event["kind"], event["size"]) for event in events] == [
        (kind, size) for size in range(1000, 31000) for kind in ("allocate", "release")]
    assert len({event["tid"] for event in events}) == 3
