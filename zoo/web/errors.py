"""Refusals, all in the form of OpenAI's API."""

import traceback
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from zoo.errors import ZooError

_KINDS = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str | None = None


class ErrorReply(BaseModel):
    error: ErrorDetail


class Refusal(HTTPException):
    def __init__(
        self,
        status: int,
        message: str,
        *,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.param, self.code = param, code

    def body(self) -> dict[str, Any]:
        kind = _KINDS.get(self.status_code, "invalid_request_error")
        detail = ErrorDetail(message=self.detail, type=kind, param=self.param, code=self.code)
        return ErrorReply(error=detail).model_dump()

    def response(self) -> Response:
        return JSONResponse(self.body(), self.status_code, self.headers)


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, headers=error.headers)
        case ValidationError():
            # Not the input itself, which may be megabytes of base64.
            first = error.errors()[0]
            param = ".".join(map(str, first["loc"]))[:100] or None
            message = first["msg"].removeprefix("Value error, ").rstrip(".")[:300]
            return Refusal(400, f"{param}: {message}." if param else f"{message}.", param=param)
        case ZooError():
            return Refusal(400, str(error))
        case ClientDisconnect():
            return Refusal(400, "The body ended early.")
    # uvicorn logs the error and then drops the connection, so the client must not reuse it.
    return Refusal(500, "The server failed. Its log has more.", headers={"Connection": "close"})


def logged_refusal(error: Exception) -> Refusal:
    """Return the refusal for an error that uvicorn will not see, and log it if it is the server's own."""
    if (refusal := as_refusal(error)).status_code == 500:
        traceback.print_exception(error)
    return refusal


def answer_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return as_refusal(error).response()

    for kind in (HTTPException, ValidationError, ZooError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)
