import pytest
from catalog.scratch_site import site
from fault_fixtures import faulty, task

from zoo.sweeps.inline_engine import InlineEngine

__all__ = ["faulty", "site", "task"]


@pytest.fixture
def inline(monkeypatch):
    """Trials run in this process, which spares a test the start of a worker."""
    monkeypatch.setattr("zoo.sweeps.engines.LocalEngine", lambda work, device, workers: InlineEngine(work, "cpu"))


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of the time of a small evaluation."""
    for module in ("evaluation", "sweeps"):
        monkeypatch.setattr(f"zoo.{module}.page.plot", lambda *_, **__: "")
    monkeypatch.setattr("zoo.training.loop.plot_progress", lambda log, metric, path: None)
