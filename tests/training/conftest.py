from catalog.scratch_site import site
from fault_fixtures import faulty, task

__all__ = ["faulty", "site", "task"]
