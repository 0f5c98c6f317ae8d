"""The FastAPI app, without the page."""

from collections.abc import Collection
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from zoo.web.ask_api import ask_routes
from zoo.web.chat_api import chat_routes
from zoo.web.errors import ErrorReply, answer_errors
from zoo.web.middleware import LimitBody, RequireHost, RequireKey
from zoo.web.reference import STATIC, reference_page
from zoo.web.service import Service

_DESCRIPTION = """\
Answers questions about photos. If the server has a key, every route but `/health` needs `Authorization: Bearer KEY`.
Nothing that is sent to the API is written to disk, and no URL is fetched.

Each model answers waiting questions with equal options as one batch, and never waits for a batch to fill. A batch ends
with its longest answer. One that fails is halved until the request at fault is alone. A request whose client leaves
is taken out of the queue.
"""
_REFUSALS = """\
A refusal, in OpenAI's form.

- 400: A malformed body, an unreadable photo, a request that the model cannot answer, or a host that is not allowed.
- 401: A missing or wrong key.
- 404: An unknown model or route.
- 408: A body that stalled or came too slowly.
- 413: Photos over `--upload-mb` in all, or a body too long for that much in base64 and 64 KB more.
- 429: The model's queue is full, or too many uploads are under way. `Retry-After` is set.
"""


def build_app(service: Service, key: str | None, hosts: Collection[str] | None) -> FastAPI:
    """Build the app. It answers to loopback and the names in `hosts`, or to any name if that is None."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPIOffline(
        title="vqa-zoo",
        description=_DESCRIPTION,
        version=version("vqa-zoo"),
        docs_url=None,
        redoc_url=None,
        static_url=STATIC,
    )
    app.get("/docs", include_in_schema=False)(reference_page)
    answer_errors(app)
    app.add_middleware(LimitBody, upload_mb=service.upload_mb)
    if key:
        app.add_middleware(RequireKey, key=key)
    if hosts is not None:
        app.add_middleware(RequireHost, names=hosts)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the models are loaded. It needs no key."""
        return {"status": "ok"}

    for router in (ask_routes(service), chat_routes(service)):
        app.include_router(
            router,
            responses={"4XX": {"model": ErrorReply, "description": _REFUSALS}},
            dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [],  # only to document the key
        )
    return app
