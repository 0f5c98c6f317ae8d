"""A request for a chat completion in OpenAI's form, and how much of it one question about one photo can honour."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from zoo.web.errors import Refusal
from zoo.web.service import MinConfidence, ModelName

# Each field that would change the reply, with the values that ask for nothing. Null always does.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
    "audio": (),
    "web_search_options": (),
    "store": (False,),
}
# Many clients send these whatever the task, so they earn a warning and no refusal.
_SAMPLING = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1}


class ImageUrl(BaseModel):
    url: str = Field(description="A `data:` URL.")


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: str
    content: list[Part] = Field(description="Parts, or one text.")

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: ModelName = None
    messages: list[ChatMessage] = Field(description="One user turn with one photo, after any system message.")
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stop: list[str] = Field(default=[], max_length=16)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    min_confidence: MinConfidence = None

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop or []

    def check(self) -> None:
        for name, neutral in _NEUTRAL.items():
            if getattr(self, name, None) not in (None, *neutral):
                message = f"`{name}` is not supported. The server gives one answer in plain text, and stores nothing."
                raise Refusal(400, message, param=name, code="unsupported_parameter")
        if any(message.role not in ("system", "developer", "user") for message in self.messages):
            raise Refusal(400, "A model here sees no earlier turns. Send only the user's turn.", param="messages")
        if not self.text("user"):
            raise Refusal(400, "The user's message needs a question in text.", param="messages")

    def text(self, *roles: str) -> str:
        parts = [part for message in self.messages if message.role in roles for part in message.content]
        return "\n".join(filter(None, (part.text.strip() for part in parts)))

    def photo(self) -> str:
        urls = [part.image_url.url for message in self.messages for part in message.content if part.image_url]
        if len(urls) != 1:
            raise Refusal(400, f"Send exactly one `image_url` part, not {len(urls):,}.", param="messages")
        return urls[0]

    def ignored(self) -> list[str]:
        return [name for name, neutral in _SAMPLING.items() if getattr(self, name, None) not in (None, neutral)]
