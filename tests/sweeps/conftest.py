import pytest
from catalog.scratch_site import site
from fault_fixtures import faulty, task

from zoo.sweeps.work import perform

__all__ = ["faulty", "site", "task"]


@pytest.fixture
def inline(monkeypatch):
    """Trials run in this process, which spares a test the start of a worker."""

    class Engine:
        def __init__(self, job, device, workers):
            self.job = job

        def map(self, tasks):
            for each in tasks:
                perform(self.job, each, "cpu", quiet=False)
                yield each

        def close(self):
            pass

    monkeypatch.setattr("zoo.sweeps.sweeping.LocalEngine", Engine)
