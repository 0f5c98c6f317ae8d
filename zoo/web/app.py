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


def build_app(service: Service, key: str | None, hosts: Collection[str] | None) -> FastAPI:
    """Build the app. It answers to loopback and the names in `hosts`, or to any name if that is None."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPIOffline(title="vqa-zoo", version=version("vqa-zoo"), docs_url=None, redoc_url=None, static_url=STATIC)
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
            responses={"4XX": {"model": ErrorReply}},
            dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [],  # only to document the key
        )
    return app
