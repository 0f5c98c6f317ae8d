"""ASGI middleware for the API and the page alike: the Host header, the API key and the limit on a body."""

import asyncio
import base64
import ipaddress
import re
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo.web.errors import Refusal

_DRAIN_SECONDS = 2


@dataclass(frozen=True)
class RequireHost:
    """Refuses a request for any host but loopback and `names`.

    A site can point its own name at 127.0.0.1, and a visitor's browser then lets it read the replies (DNS rebinding).
    Starlette's TrustedHostMiddleware would refuse too, but could not say what to do about it.
    """

    app: ASGIApp
    names: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or self._accepts(_bare(Headers(scope=scope).get("host", ""))):
            await self.app(scope, receive, send)
            return
        message = (
            "This server does not answer to the name in the request's Host header. Open it as localhost. Behind a "
            "reverse proxy, start it with `--allow-host NAME`, or have the proxy send `Host: localhost`."
        )
        await _refuse(Refusal(400, message, code="invalid_host"), receive, send)

    def _accepts(self, host: str) -> bool:
        with suppress(ValueError):
            if ipaddress.ip_address(host).is_loopback:
                return True
        return host == "localhost" or host in map(_bare, self.names)


def _bare(host: str) -> str:
    """Return a host in lower case, without its port or an IPv6 address's brackets."""
    parts = re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::\d*)?", host)
    return (parts[1] or parts[2] or "" if parts else host).lower()


@dataclass(frozen=True)
class RequireKey:
    """Programs send the key as a bearer token, and browsers as a password."""

    app: ASGIApp
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health" or self._accepts(Headers(scope=scope)):
            # Gradio lets any origin read its replies, and a browser sends a remembered password for any site.
            headers = [header for header in scope.get("headers", ()) if header[0] != b"origin"]
            await self.app({**scope, "headers": headers}, receive, send)
            return
        message = "Send the server's API key as `Authorization: Bearer KEY`, or as the password with any user name."
        challenge = {"WWW-Authenticate": 'Basic realm="vqa-zoo", charset="UTF-8"'}
        await _refuse(Refusal(401, message, code="invalid_api_key", headers=challenge), receive, send)

    def _accepts(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
        if scheme.lower() == b"basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except ValueError:
                return False
        return scheme.lower() in (b"basic", b"bearer") and secrets.compare_digest(given.strip(), self.key.encode())


@dataclass(frozen=True)
class LimitBody:
    app: ASGIApp
    upload_mb: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = self.upload_mb * 2**20 * 4 // 3 + 2**16  # the photos in base64, and the words
        received = 0

        async def counting() -> Message:  # a chunked body declares no length
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large(self.upload_mb)
            return message

        if scope["type"] == "http" and int(Headers(scope=scope).get("content-length", 0)) > limit:
            await _refuse(too_large(self.upload_mb), receive, send)
        else:
            await self.app(scope, counting, send)


def too_large(upload_mb: int) -> Refusal:
    message = f"The request is too large: its photos may have {upload_mb} MB in all (--upload-mb)."
    return Refusal(413, message, code="too_large")


async def _refuse(refusal: Refusal, receive: Receive, send: Send) -> None:
    """Reply at once, and then discard the body: a client that is still sending would see only a reset connection."""
    response = refusal.response()
    await send({"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
