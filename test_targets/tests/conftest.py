import signal

import pytest

pytest.register_assert_rewrite("harness", "known_answers", "python_checks", "slab_heaps")

# A shell's background job ignores SIGINT, and every program that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def trace(tmp_path):
    """A path for a trace folder."""
    return tmp_path / "trace"
