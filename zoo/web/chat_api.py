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
        """Describe one model."""
        return card(service.find(name)[0])

    # The schema's nested models are referred to where it lies in the OpenAPI document.
    here = "#/paths/~1v1~1chat~1completions/post/requestBody/content/application~1json/schema/$defs/{model}"
    question = example_question(service.workers)
    content = [{"type": "image_url", "image_url": {"url": example_photo()}}, {"type": "text", "text": question}]
    example = {"model": first, "messages": [{"role": "user", "content": content}]}
    described = request_body(example, ChatRequest.model_json_schema(ref_template=here))

    @router.post("/v1/chat/completions", openapi_extra=described)
    async def chat_completion(request: Request) -> Response:
        """Answer the last turn of a conversation about any number of photos, whole or as it is written.

        **Conversations.** The server keeps none, so each request carries all of it: up to 64 photos and 200 earlier
        exchanges. Consecutive messages of one role are one turn. Photos are `data:` URLs in the user's messages,
        numbered from 1 through the whole conversation, and may stand among the words. A typed `<image 2>` places the
        second photo there if the same turn sent it, and otherwise refers back to it. A follow-up reuses its photos'
        features while they are within `--cache-mb`. Given a photo alone, a model with fixed questions answers them all,
        as a JSON object.

        **The reply.** Each choice also has `confidence` and `calibrated`. A cut answer has the `finish_reason`
        "length". An abstention has empty `content`, and a `refusal`. `usage` counts the tokens of the words and of the
        answer, without the photos or `--prompt`.

        **Streams.** The response starts with the first piece, so an error before that has its own status. A later one
        is the event `data: {"error": ...}`, which no `[DONE]` follows. The model stops when the client leaves or a
        `stop` sequence appears, after which `confidence` is null. A classifier's answer comes in one piece, as does any
        under a `min_confidence`.

        **Other fields.**

        - A system message goes before the first turn's words, for an instruction-tuned model.
        - Ignored, and listed in the reply's `warnings`: a system message for any other model, the penalties, a
          classifier's `temperature`, and an assistant's greeting before the first user message.
        - Ignored: `user`, `detail` and unknown fields.
        - Refused: `n` above 1, tools, `logprobs`, `logit_bias`, JSON or audio output, `web_search_options` and `store`.
        """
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
