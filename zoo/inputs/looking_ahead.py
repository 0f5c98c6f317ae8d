"""Preprocessing photos in threads while the device works, within a number of bytes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from threading import Condition
from typing import Any

import psutil

from zoo.inputs.threads import helper_threads
from zoo.parts.memory import bytes_of
from zoo.parts.rows import tensors_in


def ahead(work: Callable[[Any], Any], items: Iterable[Any], *, count: int, budget: int) -> Generator[Any, None, None]:
    """Yield `work(item)` in order, with at most `count` results under way, whose tensors take about `budget` bytes.

    One that is not finished counts as the largest so far. The one that is wanted next never waits.
    """
    changed, sizes = Condition(), dict[int, int | None]()
    wanted, largest, closed = 0, 0, False

    def has_room() -> bool:
        return bool(largest) and sum(largest if each is None else each for each in (*sizes.values(), None)) <= budget

    def run(place: int, item: Any) -> Any:
        nonlocal largest
        with changed:
            changed.wait_for(lambda: closed or place == wanted or has_room())
            sizes[place] = None
        result = None if closed else work(item)
        size = max(1, bytes_of(tensors_in(result)))
        with changed:
            sizes[place], largest = size, max(largest, size)
            changed.notify_all()
        return result

    def take() -> Any:
        nonlocal wanted
        result = coming.popleft().result()
        with changed:
            del sizes[wanted]
            wanted += 1
            changed.notify_all()
        return result

    coming: deque[Future[Any]] = deque()
    with helper_threads(psutil.cpu_count() or 1) as pool:
        try:
            for place, item in enumerate(items):
                coming.append(pool.submit(run, place, item))
                if len(coming) > count:
                    yield take()
            while coming:
                yield take()
        finally:
            with changed:
                closed = True
                changed.notify_all()
