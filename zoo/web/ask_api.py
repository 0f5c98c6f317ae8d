"""`POST /v1/ask`: photos and questions, as JSON or as a form."""

from pathlib import PurePath
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from zoo.data.examples import MAX_CHARACTERS, MAX_CHOICES, Example
from zoo.inference.answer import Answer
from zoo.parts.photo import MAX_PHOTOS
from zoo.web.errors import Refusal
from zoo.web.reference import as_form, example_photo, example_question, request_body
from zoo.web.service import MAX_TOKENS, MinConfidence, ModelName, Service, while_connected

_Text = Annotated[str, StringConstraints(max_length=MAX_CHARACTERS)]
_Id = Annotated[str, StringConstraints(max_length=255)]
_LISTS = ("photo", "photo_id", "questions", "choices")


class AskRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    photo: str | list[str | bytes] = Field(description="An image file in base64 or a `data:` URL; or a list of them.")
    questions: list[_Text] = Field(
        default=[],
        min_length=1,
        max_length=64,
        description="A model that was trained on fixed questions takes their names; left out, it answers them all.",
    )
    history: tuple[tuple[_Text, _Text], ...] = Field(
        default=(), description="Up to 200 earlier [question, answer] pairs."
    )
    model: ModelName = None
    choices: tuple[_Text, ...] | None = Field(
        default=None, min_length=1, max_length=MAX_CHOICES, description="Rank these answers instead of searching."
    )
    top: int = Field(default=1, ge=1, le=100, description="How many answers to find, the answer itself included.")
    beams: int = Field(default=1, ge=1, le=16, description="The width of the beam search. 1 is greedy.")
    max_tokens: int | None = Field(default=None, ge=1, le=MAX_TOKENS, description="Where a written answer is cut.")
    prompt: _Text | None = Field(
        default=None, description="Text around `{question}`. By default, --prompt, or else as `zoo eval` would ask."
    )
    min_confidence: MinConfidence = None
    photo_id: _Id | list[_Id] = Field(
        default="", description="What each photo's precomputed features are looked up by. In a form, its file's name."
    )


class AlternativeReply(BaseModel):
    text: str
    confidence: float


class AnswerReply(BaseModel):
    name: str = Field(description="The question's short name, if it has one.")
    question: str
    text: str
    confidence: float = Field(description="The probability that the model gives to the whole answer.")
    calibrated: float | None = Field(description="The probability of being right, if the model is calibrated.")
    abstained: bool = Field(
        description="Below `min_confidence`. The text is then empty, and the withheld answer is the first alternative."
    )
    cut: bool = Field(description="The answer reached `max_tokens`.")
    question_cut: bool = Field(description="The question was too long for the model, and lost its end.")
    foreign: bool = Field(description="The model has learnt a few fixed questions, and was not trained for this one.")
    alternatives: list[AlternativeReply] = Field(description="Other answers, likeliest first.")

    @classmethod
    def of(cls, answer: Answer) -> "AnswerReply":
        return cls.model_validate(answer, from_attributes=True)


class AskReply(BaseModel):
    model: str
    answers: list[AnswerReply]


def ask_routes(service: Service) -> APIRouter:
    router, schema = APIRouter(), AskRequest.model_json_schema()
    question = example_question(service.workers)
    example = {"model": next(iter(service.workers)), "photo": example_photo(), "questions": [question], "top": 3}

    @router.post("/v1/ask", openapi_extra=request_body(example, schema, as_form(schema, service.workers)))
    async def ask(request: Request) -> AskReply:
        """Answer questions about the same photos, each after the same history, in their order.

        Send JSON, or a form in which each `photo` is a file and a list's field is repeated. A form has no `history`.

        A photo is JPEG, PNG, WebP, AVIF, GIF, BMP, TIFF, JPEG 2000 or PPM; or HEIC or DICOM, with their extras. There
        may be up to 64, and `[]` asks about none. `<image 2>` in a question stands for the second. A choice that a
        classifier's list lacks is refused.
        """
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            body = AskRequest.model_validate(await _form(request, service.upload_mb))
        else:
            body = AskRequest.model_validate_json(await request.body(), strict=True)
        name, worker = service.find(body.model)
        if not (body.questions or worker.model.questions):
            raise Refusal(400, "Give `questions`: this model has no fixed ones of its own.", param="questions")
        sent = [body.photo] if isinstance(body.photo, str) else body.photo
        ids = [body.photo_id] if body.photo_id and isinstance(body.photo_id, str) else list(body.photo_id)
        if ids and len(ids) != len(sent):
            raise Refusal(400, f"Give a `photo_id` for each of the {len(sent):,} photos, or none.", param="photo_id")
        photos = tuple(await service.photos(sent, ids))
        examples = [Example(id=0, photos=photos, question=each, history=body.history) for each in body.questions]
        examples = examples or worker.own_questions(photos)
        options = body.model_dump(exclude={"photo", "photo_id", "questions", "history", "model"})
        if not (body.prompt or body.choices or worker.defaults.prompt):
            options["prompt"] = worker.model.prompt_for(choices=False)  # as an evaluation would ask
        answers = await while_connected(request, worker.ask(examples, **options))
        return AskReply(model=name, answers=[AnswerReply.of(answer) for answer in answers])

    return router


async def _form(request: Request, upload_mb: int) -> dict[str, Any]:
    parser = MultiPartParser(request.headers, request.stream(), max_files=MAX_PHOTOS, max_fields=2 * MAX_CHOICES)
    parser.spool_max_size = parser.max_part_size = 2 * upload_mb * 2**20  # past any body, so no file goes to disk
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Refusal(400, f"The form cannot be read: {error}") from error
    fields: dict[str, Any] = {}
    for key in form:
        values = form.getlist(key)
        if key in ("questions", "choices") and any(isinstance(each, str) and not each.strip() for each in values):
            raise Refusal(400, f"One of the `{key}` is blank. Fill it in, or leave it out.", param=key)
        if key not in _LISTS and len(values) > 1:
            raise Refusal(400, f"The form gives `{key:.100}` more than once.", param=key[:100])
        if any(values):  # a browser sends the fields that were left blank
            fields[key] = values if key in _LISTS else values[0]
    if sent := fields.get("photo"):
        names = [each.filename if isinstance(each, UploadFile) else None for each in sent]
        fields.setdefault("photo_id", [PurePath(name or "").stem for name in names])
        fields["photo"] = [await each.read() if isinstance(each, UploadFile) else each for each in sent]
    await form.close()
    return fields
