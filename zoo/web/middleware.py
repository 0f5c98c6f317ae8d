"""ASGI middleware for the API and the page alike: the Host header, the API key and the limits on bodies."""

import asyncio
import base64
import ipaddress
import re
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo.web.errors import Refusal

_DRAIN_SECONDS = 2
_STALL_SECONDS = 20.0
_SLOWEST_RATE = 8000  # bytes a second
_FULL_BODIES = 8
_WORDS = 2**16  # bytes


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


@dataclass
class LimitBody:
    """Bounds a body's size, the time that it may take, and the bytes of all the requests in hand."""

    app: ASGIApp
    upload_mb: int
    held: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = self.upload_mb * 2**20 * 4 // 3 + _WORDS  # the photos in base64, and the words
        received, patience, complete = 0, _STALL_SECONDS, False

        async def counting() -> Message:  # a chunked body declares no length
            nonlocal received, patience, complete
            if complete:  # the app now listens for the client to leave, which may take any time
                return await receive()
            started = time.monotonic()
            try:
                async with asyncio.timeout(patience):
                    message = await receive()
            except TimeoutError:
                text = "The request's body stalled or came too slowly. Send it again."
                raise Refusal(408, text, code="request_timeout", headers={"Connection": "close"}) from None
            size, complete = len(message.get("body", b"")), not message.get("more_body")
            # Waiting spends patience and bytes earn it back, so a trickle ends as a stall does.
            patience = min(_STALL_SECONDS, patience - (time.monotonic() - started) + size / _SLOWEST_RATE)
            received += size
            self.held += size
            if received > limit:
                raise too_large(self.upload_mb)
            if received > _WORDS and self.held > _FULL_BODIES * limit:  # the page's clicks still get through
                text = f"The server holds as much as {_FULL_BODIES} full uploads (--upload-mb). Try again shortly."
                raise Refusal(429, text, code="uploads_full", headers={"Retry-After": "1"})
            return message

        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif int(Headers(scope=scope).get("content-length", 0)) > limit:
            await _refuse(too_large(self.upload_mb), receive, send)
        else:
            try:
                await self.app(scope, counting, send)
            finally:
                self.held -= received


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
