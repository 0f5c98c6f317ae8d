"""A model zoo for visual question answering. `__all__` and `zoo.testing` are the whole public API."""

import lazy_loader

# __init__.pyi lists the exports. Each is imported on first use, so listing parts and scoring never load torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("testing")
