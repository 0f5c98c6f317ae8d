from catalog.scratch_site import colours, site

__all__ = ["colours", "site"]
