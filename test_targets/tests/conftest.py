import pytest

pytest.register_assert_rewrite("harness", "known_answers", "slab_heaps")


@pytest.fixture
def trace(tmp_path):
    """A path for a trace folder."""
    return tmp_path / "trace"
