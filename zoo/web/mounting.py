"""Mounting Gradio on the app, with what it may serve and fetch kept narrow."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from fastapi import FastAPI, Request, Response
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo.web.errors import Refusal, as_refusal
from zoo.web.page_files import PageFiles
from zoo.web.sampling import Sample
from zoo.web.service import Service

_HERE = Path(__file__).parent
# What the page and gradio_client use. Gradio's other routes proxy URLs, run ffmpeg and more.
_READS = re.compile(
    r"/(|config/?|theme\.css|favicon\.ico|manifest\.json|robots\.txt|(assets|static|svelte)/.+"
    r"|gradio_api/(app_id/?|info/?|openapi\.json|upload_progress|startup-events|(queue|call|heartbeat)/.+))"
)
_EVENTS = re.compile(r"/gradio_api/(queue/join|cancel|reset/?|(call|run|api)/.+)")
_UPLOAD = "/gradio_api/upload"


@contextmanager
def mounted_page(app: FastAPI, service: Service, samples: Sequence[Sample]) -> Iterator[None]:
    """Uploads are deleted when the block ends."""
    with tempfile.TemporaryDirectory(prefix="zoo-serve-") as scratch, patch.dict(os.environ):
        folder = Path(scratch).resolve()
        # By default all of a machine's Gradio apps share one folder.
        os.environ.update(
            GRADIO_TEMP_DIR=str(folder),
            GRADIO_ALLOWED_PATHS="",
            GRADIO_ANALYTICS_ENABLED="False",
            GRADIO_RUN_HISTORY="False",
        )
        import gradio as gr

        from zoo.web.page import build_page

        files = PageFiles(folder, samples, service)

        @app.get("/gradio_api/file={name:path}", include_in_schema=False)
        def preview(name: str) -> Response:
            return Response(files.preview(name), media_type="image/jpeg")

        gr.mount_gradio_app(
            app,
            build_page(service, files),
            "/",
            app_kwargs={"middleware": [Middleware(_Confined, files=files)]},
            max_file_size=service.upload_mb * 2**20,
            # Fonts that the browser has, so that it fetches none.
            theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=(_HERE / "page.css").read_text(encoding="utf-8"),
            head=f"<script>{(_HERE / 'page.js').read_text(encoding='utf-8')}</script>",
            footer_links=[],
            show_error=False,
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
        )
        yield


@dataclass(frozen=True)
class _Confined:
    """Gradio downloads any URL that an event names as a file, before the page's own code can refuse it."""

    app: ASGIApp
    files: PageFiles

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                receive = await self._checked(Request(scope, receive))
            except (Refusal, ClientDisconnect) as error:
                await as_refusal(error).response()(scope, receive, send)
                return
        await self.app(scope, receive, send)

    async def _checked(self, request: Request) -> Receive:
        method, path = request.method, request.scope["path"]
        if (method in ("GET", "HEAD") and _READS.fullmatch(path)) or (method, path) == ("POST", _UPLOAD):
            return request.receive
        if method != "POST" or not _EVENTS.fullmatch(path):
            raise Refusal(404, f"There is no {method} {path!r:.100}. /docs lists the routes.")
        body = await request.body()
        try:
            json.loads(body, object_hook=self._check_file)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, "The body is not JSON.") from error
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        return replay

    def _check_file(self, value: dict[str, Any]) -> dict[str, Any]:
        if value.get("path") is not None:
            self.files.own(value["path"])
        return value
