"""`POST /v1/chat/completions` and `GET /v1/models`, in the form of OpenAI's API."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from zoo.web.chat_request import ChatRequest
from zoo.web.completion import Completion
from zoo.web.messages import as_example, words_of
from zoo.web.reference import example_photo, example_question, request_body
from zoo.web.service import Service, while_connected


def chat_routes(service: Service) -> APIRouter:
    router, started, first = APIRouter(), int(time.time()), next(iter(service.workers))

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "vqa-zoo"}

    @router.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        """The models, named as on the command line."""
        return {"object": "list", "data": [card(name) for name in service.workers]}

    @router.get("/v1/models/{name:path}")
    async def retrieve_model(name: Annotated[str, Path(openapi_examples={first: {"value": first}})]) -> dict[str, Any]:
        return card(service.find(name)[0])

    # The schema's nested models are referred to where it lies in the OpenAPI document.
    here = "#/paths/~1v1~1chat~1completions/post/requestBody/content/application~1json/schema/$defs/{model}"
    question = example_question(service.workers)
    content = [{"type": "image_url", "image_url": {"url": example_photo()}}, {"type": "text", "text": question}]
    example = {"model": first, "messages": [{"role": "user", "content": content}]}
    described = request_body(example, ChatRequest.model_json_schema(ref_template=here))

    @router.post("/v1/chat/completions", openapi_extra=described)
    async def chat_completion(request: Request) -> Response:
        """Answer the last turn of a conversation about any number of photos, whole or as it is written."""
        body = ChatRequest.model_validate_json(await request.body())
        body.check()
        name, worker = service.find(body.model)
        urls, earlier, last = body.conversation(worker.model)
        photos = await service.photos(urls)
        example = as_example(photos, earlier, last, placing=worker.model.places_photos)
        alone = not (earlier or words_of(last))
        completion = Completion(body, name, worker, example, worker.own_questions(photos) if alone else ())
        # A stream starts with its first piece, so that any refusal before that has its own status.
        try:
            await while_connected(request, completion.advance())
        except BaseException:
            completion.close()
            raise
        return _EventStream(completion) if body.stream else JSONResponse(await completion.whole())

    return router


class _EventStream(StreamingResponse):
    """Streams a completion, and stops the model however the response ends."""

    def __init__(self, completion: Completion) -> None:
        # The second header keeps nginx from gathering the pieces.
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(completion.events(), headers=headers, media_type="text/event-stream")
        self.completion = completion

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self.completion.close()
