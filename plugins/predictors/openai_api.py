"""A predictor for any server with OpenAI's chat completions API."""

import ipaddress
import json
import os
import re
import textwrap
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import field_validator

import zoo

_KEY_ENV = "OPENAI_API_KEY"
_SHORTEST_SECRET = 12
"""A shorter key, such as "EMPTY", may be an ordinary word in an answer, so only errors are cleared of it."""


class OpenAi(zoo.RemotePredictor):
    """Asks a model on a server with OpenAI's API, such as vLLM, Ollama, `zoo serve` or a hosted one.

    It needs the `openai` extra. It can be asked, evaluated and benchmarked, but not trained, calibrated, exported or
    served. The key is never stored or printed, and a URL with a password or a query is refused. Photos go upright and
    at full size, with the pixels that a local model gets and no metadata. No redirect is followed.

    Retries:
    - A request is tried again after a 408, 409, 429 or 5xx, a lost connection, a stall or an empty reply. One that
      still fails stops the job, with its question's id, and is never scored. Repeat the command to go on.
    - A reply with the API's `refusal`, or that ends in `content_filter`, is not asked for again, and counts as
      unanswered.
    - Without --max-tokens or a benchmark's limit, the server's own holds. A reply that reaches it is marked `cut`, even
      if thinking left it empty.
    - Each reply is stored as it arrives, in --out and under replies/ in the cache. The cache's copies are deleted when
      the work finishes, since a server's model may change: to keep an evaluation, give --out.
    - Ctrl+C waits for the requests under way. After a second one or a hard kill, those are asked again.

    Give chat=false for a model that is no chat model, such as a classifier, or that has a prompt of its own. A model
    then answers open questions through `zoo serve` as it does directly. Its scores can still differ:
    - The API gives no likelihoods to rank choices by. A chat model writes its reply to lettered choices, and any other
      answers without seeing them.
    - A direct evaluation raises the token limit to fit long references, so give both the same --max-tokens.
    - An empty answer is wrong when given directly, and a failure when it comes from a server.
    """

    class Spec(zoo.RemotePredictor.Spec):
        url: str = zoo.Field(description="The API's base, such as http://127.0.0.1:8000/v1.")
        model: str = zoo.Field(min_length=1, description="What the server calls the model.")
        key_env: str = zoo.Field(
            default=_KEY_ENV, description="The environment variable that holds the key; `none` sends no key."
        )
        timeout: float = zoo.Field(default=120, gt=0, le=86_400, description="Seconds of silence that end a request.")
        retries: int = zoo.Field(
            default=5, ge=0, description="Further tries after an error, a stall or an empty reply."
        )
        temperature: float | None = zoo.Field(
            default=0.0, ge=0, description="`none` leaves it out, for models that refuse any but their own."
        )

        @field_validator("temperature", mode="before")
        @classmethod
        def _unset(cls, value: Any) -> Any:
            return None if value == "none" else value

        @field_validator("url")
        @classmethod
        def _plain_address(cls, url: str) -> str:
            if re.search(r"[@?#]", url):
                raise ValueError("It may hold no password or query, since it is stored. Put the key in the environment")
            with suppress(ValueError):  # whose text would repeat a part of it
                parts = urlsplit(url)
                if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
                    return url.rstrip("/")
            raise ValueError("Give an address such as http://127.0.0.1:8000/v1")

    spec: Spec

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        try:
            import openai
        except ImportError as error:
            raise zoo.ZooError("Asking a server needs the `openai` extra: pip install openai") from error
        self.name = f"openai(url={spec.url},model={spec.model}{',chat=false' * (not spec.chat)})"
        self._key, self._limit_field = _key_in(spec.key_env), "max_tokens"
        # The photos go to the server that was named and to no other; and no proxy could reach this machine's.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not _is_loopback(spec.url))
        weakref.finalize(self, http.close)
        self._client = openai.OpenAI(
            base_url=spec.url,
            api_key=self._key or "none",  # the package insists on one
            timeout=spec.timeout,
            max_retries=spec.retries,
            http_client=http,
        )

    def identity(self) -> dict[str, Any]:
        return self.spec.model_dump(include={"url", "model", "chat", "temperature"})

    def reply(self, turns: Sequence[zoo.Turn], photos: Sequence[str], max_tokens: int | None) -> zoo.Answer:
        messages = [_message(turn, photos) for turn in turns]
        # The package retries errors and stalls, but takes any reply with status 200 for a good one.
        for attempt in range(self.spec.retries + 1):
            time.sleep(min(0.25 * (2 ** min(attempt, 6) - 1), 8))
            body = self._post(messages, max_tokens)
            if answer := _answer(body):
                return answer
        raise zoo.ZooError(f"Each reply was empty, an error or no chat completion. The last: {self._quoted(body)}")

    def _post(self, messages: Any, max_tokens: int | None) -> str:
        """Return the body of the server's reply."""
        import openai

        field = self._limit_field
        given = {"temperature": self.spec.temperature, field: max_tokens}
        options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        try:
            create = self._client.chat.completions.with_raw_response.create
            body = create(model=self.spec.model, messages=messages, **options).text
            return self._cleared(body) if len(self._key) >= _SHORTEST_SECRET else body
        except openai.APIStatusError as error:
            said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
            # OpenAI's reasoning models take only the newer field, which some other servers would silently ignore.
            if error.status_code == 400 and field == "max_tokens" and max_tokens and "max_completion_tokens" in said:
                self._limit_field = "max_completion_tokens"
                return self._post(messages, max_tokens)
            failure = f"The server gave status {error.status_code}: {self._quoted(said)}"
            if error.status_code in (401, 403):
                failure += (
                    f" The key came from {self.spec.key_env}." if self._key else f" No key was sent: set {_KEY_ENV}."
                )
        except openai.APITimeoutError:
            failure = f"The server was silent for {self.spec.timeout:g} s on the last try. `timeout` allows it longer."
        except openai.OpenAIError as error:
            failure = f"The server could not be reached: {self._quoted(str(error.__cause__ or error))}"
        raise zoo.ZooError(failure)  # out here, so that no traceback holds the server's own text

    def _cleared(self, text: str) -> str:
        spellings = {self._key, quote(self._key, safe=""), json.dumps(self._key)[1:-1], self._key.replace("/", "\\/")}
        for spelling in filter(None, spellings):
            text = text.replace(spelling, "[key]")
        return text

    def _quoted(self, text: str) -> str:
        """Return a server's words in one short sentence, without the key, even one that the server has half hidden."""
        words = ["[key]" if "***" in word else word[:200] for word in self._cleared(text).split()]
        return f"{textwrap.shorten(' '.join(words), 400).rstrip('.') or '(no text)'}."


def _key_in(variable: str) -> str:
    key = "" if variable == "none" else os.environ.get(variable, "").strip()
    if not key and variable not in ("none", _KEY_ENV):  # not repeated, in case it is the key itself
        raise zoo.ZooError(
            "key_env takes the name of an environment variable that holds the key, and this one is not set."
        )
    if not (key.isascii() and key.isprintable()):
        raise zoo.ZooError(f"The key in {variable} has a line break, or another character that cannot be sent.")
    return key


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _message(turn: zoo.Turn, photos: Sequence[str]) -> dict[str, Any]:
    if not any(isinstance(item, int) for item in turn.content):  # some servers take parts only beside a photo
        return {"role": turn.role, "content": turn.text}
    parts = [
        {"type": "text", "text": item}
        if isinstance(item, str)
        else {"type": "image_url", "image_url": {"url": photos[item]}}
        for item in turn.content
    ]
    return {"role": turn.role, "content": parts}


def _answer(body: str) -> zoo.Answer | None:
    """Return a completion's answer. It may be blank only if it was declined or filtered, or ran out of tokens."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # anything but a completion
        choice = json.loads(body)["choices"][0]
        if (end := choice.get("finish_reason")) == "content_filter":  # any text is only what came before the filter
            return zoo.Answer(text="", abstained=True)
        content = choice["message"].get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        declined = bool(choice["message"].get("refusal")) and not text.strip()
        if end != "error" and (text.strip() or declined or end == "length"):
            return zoo.Answer(text=text, cut=end == "length", abstained=declined)
    return None
