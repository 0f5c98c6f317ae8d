import faults
import pytest


@pytest.fixture
def faulty(site):
    """A scratch site with the plugin of faulty parts."""
    faults.install(site)
    return site


@pytest.fixture
def task(tmp_path):
    return faults.write_task(tmp_path)
