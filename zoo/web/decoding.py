"""A bound on the pixels that the server decodes at once, since a small file can hold a very large photo."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from zoo.parts.photo import Photo
from zoo.training.cpu_tuning import trim_memory

_WORTH_TRIMMING = 4_000_000  # pixels


class PixelBudget:
    """Lets threads decode in their order of arrival. A photo larger than the whole budget is decoded alone."""

    def __init__(self, megapixels: int) -> None:
        self._total = self._free = megapixels * 10**6
        self._next, self._changed = threading.Lock(), threading.Condition()

    @contextmanager
    def taking(self, pixels: int) -> Iterator[None]:
        share = min(pixels, self._total)
        with self._next, self._changed:  # only one waits for room, so small photos cannot starve a large one
            self._changed.wait_for(lambda: self._free >= share)
            self._free -= share
        try:
            yield
        finally:
            if pixels >= _WORTH_TRIMMING:  # or each thread that has decoded keeps a photo's worth of freed memory
                trim_memory()
            with self._changed:
                self._free += share
                self._changed.notify()


class Upload(Photo):
    """Holds a client's photo, which waits for the budget whoever decodes it: a check, a preview or a model."""

    __slots__ = ("_budget", "_pixels")

    def __init__(self, content: bytes, id: str, pixels: int, budget: PixelBudget) -> None:
        super().__init__(content, id=id)
        self._pixels, self._budget = pixels, budget

    def check(self) -> None:
        with self._budget.taking(self._pixels):
            super().check()

    def image(self) -> Image.Image:
        with self._budget.taking(self._pixels):
            return super().image()

    def preview(self, side: int) -> tuple[Image.Image, int]:
        with self._budget.taking(self._pixels):
            return super().preview(side)
