"""A request for a chat completion in OpenAI's form, and how much of it the server can honour."""

from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from zoo.model.model import Model
from zoo.parts.head import GenerativeHead
from zoo.web.errors import Refusal
from zoo.web.messages import Exchange, Said, words_of
from zoo.web.service import MAX_TOKENS, MinConfidence, ModelName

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
_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1}
_SYSTEM = ("system", "developer")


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
    include_usage: bool | None = Field(default=None, description="End the stream with a chunk that has `usage`.")


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: ModelName = None
    messages: list[ChatMessage] = Field(description="The conversation, which ends with the user's turn.")
    max_tokens: int | None = Field(default=None, ge=1, description=f"Where the answer is cut, at most {MAX_TOKENS:,}.")
    max_completion_tokens: int | None = Field(default=None, ge=1, description="The same, and wins over `max_tokens`.")
    stop: list[str] = Field(default=[], max_length=16, description="Texts at which the answer ends.")
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False, description="Above 0, sample.")
    top_p: float | None = Field(
        default=None, ge=0, le=1, description="Sample among the likeliest tokens that together have this probability."
    )
    seed: int | None = Field(default=None, description="The same seed gives the same sampled answer.")
    stream: bool | None = Field(default=None, description="Send the answer as it is written, in server-sent events.")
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
        for each in self.messages:
            if each.role not in (*_SYSTEM, "user", "assistant"):
                raise _bad(f"A message's role is system, developer, user or assistant, not {each.role!r:.40}.")
            if each.role != "user" and any(part.image_url for part in each.content):
                raise _bad("Only the user's messages may hold photos.")
        if self._roles()[-1:] != ["user"]:
            raise _bad("The conversation must end with the user's message.")

    def conversation(self, model: Model) -> tuple[list[str], list[Exchange], Said]:
        """Return the photos' URLs, the earlier exchanges and the last turn. A run of one role's messages is a turn."""
        urls: list[str] = []
        turns: list[list[str | int]] = []
        for role, messages in groupby((each for each in self.messages if each.role not in _SYSTEM), lambda m: m.role):
            if role == "user" or turns:
                turns.append([])
                for part in (part for message in messages for part in message.content):
                    if part.image_url:
                        turns[-1].append(len(urls))
                        urls.append(part.image_url.url)
                    if part.text.strip():
                        turns[-1].append(part.text)
        first, last = turns[0], turns[-1]
        # A photo alone can follow up, or ask a model its own questions.
        if not (words_of(last) if last is first and not model.questions else last):
            raise _bad("The user's message needs a question in text.")
        if _follows_instructions(model) and words_of(first) and (system := self._system()):
            first.insert(next((place for place, part in enumerate(first) if isinstance(part, str)), len(first)), system)
        answers = ["\n".join(map(str.strip, words_of(turn))) for turn in turns[1::2]]
        return urls, list(zip(turns[:-1:2], answers, strict=True)), last

    def options(self) -> dict[str, Any]:
        """Return the keywords for `Worker.ask`. Greedy requests share a batch whatever their `top_p` and `seed`."""
        limit = self.max_completion_tokens or self.max_tokens
        options = {"max_tokens": limit and min(limit, MAX_TOKENS), "min_confidence": self.min_confidence}
        if self.temperature and self.top_p != 0:
            options |= {"temperature": self.temperature, "top_p": self.top_p, "seed": self.seed}
        return options

    def warnings(self, model: Model) -> list[str]:
        """List what the request holds that has no effect on this model."""
        penalties = [name for name, neutral in _PENALTIES.items() if getattr(self, name, None) not in (None, neutral)]
        warnings = [f"`{name}` was ignored: the server applies no penalties." for name in penalties]
        if self.temperature and not isinstance(model.head, GenerativeHead):
            warnings.append("`temperature` was ignored: this model picks the likeliest of a list of answers.")
        if self._system() and not _follows_instructions(model):
            warnings.append("The system message was ignored: this model follows no instructions.")
        if self._roles()[0] == "assistant":
            warnings.append("The assistant's greeting was ignored: a conversation starts with the user's turn.")
        return warnings

    def _roles(self) -> list[str]:
        return [message.role for message in self.messages if message.role not in _SYSTEM]

    def _system(self) -> str:
        parts = [part for message in self.messages if message.role in _SYSTEM for part in message.content]
        return "\n".join(filter(None, (part.text.strip() for part in parts)))


def _follows_instructions(model: Model) -> bool:
    return model.chat and model.repertoire.others != "refused"


def _bad(message: str) -> Refusal:
    return Refusal(400, message, param="messages")
