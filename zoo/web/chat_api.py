"""`POST /v1/chat/completions` and `GET /v1/models`, in the form of OpenAI's API."""

import json
import time
import uuid
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from zoo.model.model import Model
from zoo.parts.head import GenerativeHead
from zoo.web.chat_request import ChatRequest
from zoo.web.service import MAX_TOKENS, Service, request_body


def chat_routes(service: Service) -> APIRouter:
    router, started = APIRouter(), int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "vqa-zoo"}

    @router.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        """The models, named as on the command line."""
        return {"object": "list", "data": [card(name) for name in service.workers]}

    @router.get("/v1/models/{name:path}")
    async def retrieve_model(name: str) -> dict[str, Any]:
        return card(service.find(name)[0])

    # The schema's nested models are referred to where it lies in the OpenAPI document.
    here = "#/paths/~1v1~1chat~1completions/post/requestBody/content/application~1json/schema/$defs/{model}"
    described = request_body({"application/json": ChatRequest.model_json_schema(ref_template=here)})

    @router.post("/v1/chat/completions", openapi_extra=described)
    async def chat_completion(request: Request) -> Response:
        """Answer one question about one photo, greedily. A stream holds the whole answer in one chunk."""
        body = ChatRequest.model_validate_json(await request.body())
        body.check()
        completion = await _complete(service, body)
        if not body.stream:
            return JSONResponse(completion)
        chunks = _chunks(completion, usage=bool(body.stream_options and body.stream_options.include_usage))
        events = "".join(f"data: {event}\n\n" for event in [*map(json.dumps, chunks), "[DONE]"])
        return Response(events, media_type="text/event-stream")

    return router


async def _complete(service: Service, body: ChatRequest) -> dict[str, Any]:
    name, worker = service.find(body.model)
    question, system = body.text("user"), body.text("system", "developer")
    warnings = [f"`{field}` was ignored: decoding is greedy." for field in body.ignored()]
    if system and worker.model.chat:
        question = f"{system}\n{question}"
    elif system:
        warnings.append("The system message was ignored: this model follows no instructions.")
    limit = body.max_completion_tokens or body.max_tokens
    [answer] = await worker.ask(
        await service.photo(body.photo()),
        [question],
        max_tokens=limit and min(limit, MAX_TOKENS),
        min_confidence=body.min_confidence,
    )
    if answer.question_cut:
        warnings.append("The question was too long for this model, and lost its end.")
    stop = min((answer.text.index(each) for each in body.stop if each and each in answer.text), default=None)
    text, refusal = answer.text[:stop], "The confidence is below `min_confidence`." if answer.abstained else None
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, "refusal": refusal},
        "finish_reason": "length" if answer.cut and stop is None else "stop",
        "logprobs": None,
        "confidence": answer.confidence,
        "calibrated": answer.calibrated,
    }
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": name,
        "choices": [choice],
        "usage": _usage(worker.model, question, text),
        "warnings": warnings,
    }


def _usage(model: Model, question: str, answer: str) -> dict[str, int]:
    """Text tokens alone. An answer that is picked from a list counts as one."""
    asked = len(model.text.tokenizer.encode_question(question).ids)
    written = len(model.head.tokenizer.encode_answer(answer)) if isinstance(model.head, GenerativeHead) else 1
    return {"prompt_tokens": asked, "completion_tokens": written, "total_tokens": asked + written}


def _chunks(completion: dict[str, Any], *, usage: bool) -> list[dict[str, Any]]:
    choice = dict(completion["choices"][0])
    message = choice.pop("message")
    empty: dict[str, Any] = completion | {"object": "chat.completion.chunk", "choices": [], "usage": None}
    return [
        empty | {"choices": [choice | {"delta": message, "finish_reason": None}]},
        empty | {"choices": [choice | {"delta": {}}]},
        *([empty | {"usage": completion["usage"]}] if usage else []),
    ]
