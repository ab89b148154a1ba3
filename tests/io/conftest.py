import pytest

from atrxr.io import lazy as graph


@pytest.fixture
def small_chunks(monkeypatch):
    """Make chunks of 5 frames of the usual test size, or of 1 large frame."""
    monkeypatch.setattr(graph, "CHUNK_PIXELS", 5 * 24 * 32)
