from catalog.scratch_site import site

__all__ = ["site"]
