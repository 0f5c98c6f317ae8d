"""What the routes and the page share: the models' workers, and the limits on a request."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.requests import ClientDisconnect

from zoo.errors import suggest
from zoo.parts.photo import Photo
from zoo.web.batching import Worker
from zoo.web.decoding import PixelBudget
from zoo.web.errors import Refusal
from zoo.web.uploads import read_photos

MAX_TOKENS = 2048
_T = TypeVar("_T")

ModelName = Annotated[
    str | None, Field(max_length=1000, description="An id from /v1/models. It may be left out if there is only one.")
]
MinConfidence = Annotated[
    float | None, Field(ge=0, le=1, description="Abstain below this. By default, the server's --min-confidence.")
]


@dataclass(frozen=True)
class Service:
    workers: Mapping[str, Worker]
    upload_mb: int
    budget: PixelBudget

    def find(self, name: str | None) -> tuple[str, Worker]:
        if name is None and len(self.workers) == 1:
            [name] = self.workers
        if name is None:
            raise Refusal(400, f"Name a model. {suggest('', self.workers)}", param="model")
        if name not in self.workers:
            message = f"There is no model {name!r:.100}. {suggest(name, self.workers)}"
            raise Refusal(404, message, param="model", code="model_not_found")
        return name, self.workers[name]

    async def photos(self, sent: Sequence[str | bytes], ids: Sequence[str] = ()) -> list[Photo]:
        return await run_in_threadpool(read_photos, sent, self.upload_mb, self.budget, ids)


async def while_connected(request: Request, work: Coroutine[Any, Any, _T]) -> _T:
    """Await `work`, and cancel it if the client leaves first. The request's body must have been read."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
