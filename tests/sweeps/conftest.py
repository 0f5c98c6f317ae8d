import pytest
from catalog.scratch_site import site
from fault_fixtures import faulty, task

from zoo.sweeps.inline_engine import InlineEngine

__all__ = ["faulty", "site", "task"]


@pytest.fixture
def inline(monkeypatch):
    """Trials run in this process, which spares a test the start of a worker."""
    monkeypatch.setattr("zoo.sweeps.sweeping.LocalEngine", lambda work, device, workers: InlineEngine(work, "cpu"))
