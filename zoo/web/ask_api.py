"""`POST /v1/ask`: a photo and questions, as JSON or as a form."""

from pathlib import PurePath
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from zoo.data.examples import MAX_CHARACTERS, MAX_CHOICES
from zoo.inference.answer import Answer
from zoo.web.errors import Refusal
from zoo.web.service import MAX_TOKENS, MinConfidence, ModelName, Service, request_body

_Text = Annotated[str, StringConstraints(max_length=MAX_CHARACTERS)]
_LISTS = ("questions", "choices")


class AskRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    photo: str | bytes = Field(description="An image file in base64, or a `data:` URL.")
    questions: list[_Text] = Field(min_length=1, max_length=64)
    model: ModelName = None
    choices: tuple[_Text, ...] | None = Field(
        default=None, min_length=1, max_length=MAX_CHOICES, description="Rank these answers instead of searching."
    )
    top: int = Field(default=1, ge=1, le=100, description="How many answers to find, the answer itself included.")
    beams: int = Field(default=1, ge=1, le=16)
    max_tokens: int | None = Field(default=None, ge=1, le=MAX_TOKENS, description="Where a written answer is cut.")
    prompt: _Text | None = Field(default=None, description="Text around `{question}`. By default, --prompt.")
    min_confidence: MinConfidence = None
    photo_id: str = Field(default="", max_length=255, description="What precomputed features are looked up by.")


class AlternativeReply(BaseModel):
    text: str
    confidence: float


class AnswerReply(BaseModel):
    question: str
    text: str
    confidence: float = Field(description="The probability that the model gives to the whole answer.")
    calibrated: float | None = Field(description="The probability of being right, if the model is calibrated.")
    abstained: bool = Field(description="Below `min_confidence`. The text is then empty.")
    cut: bool = Field(description="The answer reached `max_tokens`.")
    question_cut: bool = Field(description="The question was too long for the model, and lost its end.")
    alternatives: list[AlternativeReply]

    @classmethod
    def of(cls, answer: Answer) -> "AnswerReply":
        return cls.model_validate(answer, from_attributes=True)


class AskReply(BaseModel):
    model: str
    answers: list[AnswerReply]


def ask_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/ask", openapi_extra=_described())
    async def ask(request: Request) -> AskReply:
        """Answer questions about one photo, in their order."""
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            body = AskRequest.model_validate(await _form(request, service.upload_mb))
        else:
            body = AskRequest.model_validate_json(await request.body(), strict=True)
        name, worker = service.find(body.model)
        photo = await service.photo(body.photo, body.photo_id)
        options = body.model_dump(exclude={"photo", "photo_id", "questions", "model"})
        if not (body.prompt or body.choices or worker.defaults.prompt):
            options["prompt"] = worker.model.prompt_for(choices=False)  # as an evaluation would ask
        answers = await worker.ask(photo, body.questions, **options)
        return AskReply(model=name, answers=[AnswerReply.of(answer) for answer in answers])

    return router


async def _form(request: Request, upload_mb: int) -> dict[str, Any]:
    parser = MultiPartParser(request.headers, request.stream(), max_files=1, max_fields=2 * MAX_CHOICES)
    parser.spool_max_size = parser.max_part_size = 2 * upload_mb * 2**20  # past any body, so no file goes to disk
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Refusal(400, f"The form cannot be read: {error}") from error
    # Swagger UI sends the fields that were left blank.
    fields: dict[str, Any] = {
        key: form.getlist(key) if key in _LISTS else value for key, value in form.items() if value
    }
    if isinstance(file := fields.get("photo"), UploadFile):
        fields["photo"] = await file.read()
        fields.setdefault("photo_id", PurePath(file.filename or "").stem)
    await form.close()
    return fields


def _described() -> dict[str, Any]:
    schema = AskRequest.model_json_schema()
    file = {"type": "string", "format": "binary", "description": "An image file."}
    form = schema | {"properties": schema["properties"] | {"photo": file}}
    example = {"photo": "data:image/jpeg;base64,...", "questions": ["What color is the cat?"], "top": 3}
    return request_body({"application/json": schema | {"example": example}, "multipart/form-data": form})
