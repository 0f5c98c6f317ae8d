"""A language model's tokenizer, with each question set into a prompt template."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import zoo
from zoo_plugins.tokenization.conversations import PHOTO, PromptBuilder, with_photo_lines
from zoo_plugins.tokenization.subwords import Subwords
from zoo_plugins.tokenization.thinking import CLOSE, ENDING, chat_format, settled

QUESTION, REGIONS = "<question>", "<regions>"
SAVED = "template.txt"
_ANSWER = "<answer>"


def usual_template(tokenizer: Any, spec: Any, *, photo: bool) -> str:
    """A user's turn in the model's own chat format, or a plain prompt for a model that has none."""
    place = f"{REGIONS}\n" if photo else ""
    turn = {"role": "user", "content": place + QUESTION}
    if not (chat := chat_format(tokenizer, turn, spec)):
        return f"{place}Question: {QUESTION}\nAnswer:"
    return str(tokenizer.apply_chat_template([turn], chat_template=chat, tokenize=False, add_generation_prompt=True))


class Templated(Subwords):
    """The slot for the regions takes no token: `slot` tells where it falls.

    With `marks`, two line breaks come before the slot. Idefics3's processor puts two marker tokens before a photo and
    repeats the first after it, so an export can give those the embedding of a line break and read the same prompt.
    """

    takes_turns = True

    def __init__(
        self,
        tokenizer: Any,
        template: str,
        part: zoo.TextModel,
        *,
        positions: int,
        opens: bool = True,
        marks: bool = False,
    ) -> None:
        self.special = {
            token.content: number for number, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        self.chat, self.thinking, self.verbatim = bool(tokenizer.chat_template), part.spec.thinking, part.spec.verbatim
        opens = opens and tokenizer.encode("a")[:1] == [tokenizer.bos_token_id]
        self.spec, self.bos = part.spec, str(tokenizer.bos_token) if opens else ""
        template = self.bos + template.removeprefix(self.bos)
        first, _, second = template.partition(REGIONS)
        self.template, self.regions_first = template, QUESTION in second
        self.opening, _, self.closing = (second if self.regions_first else first).partition(QUESTION)
        self.marks: list[int] = (
            2 * tokenizer.encode("\n", add_special_tokens=False)[:1] * (marks and self.regions_first)
        )
        super().__init__(
            tokenizer,
            before=tokenizer.encode(first, add_special_tokens=False) + self.marks if self.regions_first else [],
            after=[] if self.regions_first else tokenizer.encode(second, add_special_tokens=False),
            stops=self._stops(tokenizer),
            limit=part.spec.limit,
            positions=positions,
            continued=part.wiring.continued,
            template=len(tokenizer.encode(self.opening + self.closing, add_special_tokens=False)),
            lead="" if template[-1].isspace() or template.endswith(tuple(self.special)) else " ",
        )

    def slot(self, length: int) -> int:
        return len(self.before) if self.regions_first else length - len(self.after)

    def encode_question(self, question: str) -> zoo.Encoded:
        ids, offsets = self._fill(kept := self.shortened(question))
        ids = self._fitting(self.before + ids + self.after)
        offsets = [(0, 0)] * len(self.before) + offsets + [(0, 0)] * len(self.after)
        return zoo.Encoded(ids=ids or self.stops[:1], offsets=offsets or [(0, 0)], cut=kept != question)

    def encode_turns(self, turns: Sequence[zoo.Turn]) -> zoo.Encoded:
        return self.built(turns, PromptBuilder(tokenizer=self.tokenizer, render=self.render, marks=self.marks))

    def render(self, messages: list[dict[str, Any]]) -> str:
        """Return the prompt for typed messages: in the chat format, or else with the template once a question."""
        texts = [with_photo_lines(each["content"]) for each in messages]
        if self.chat and self.spec.template is None:
            plain = [
                {"role": each["role"], "content": "".join(text)} for each, text in zip(messages, texts, strict=True)
            ]
            prompt = self.in_chat_format(plain)
        else:
            ending = self.tokenizer.convert_ids_to_tokens(self.stops[0])
            prompt = "".join(
                f"{self.lead}{words}{ending}\n"
                if place % 2
                else self._filled(photos.count(PHOTO), words, first=not place)
                for place, (photos, words) in enumerate(texts)
            )
        return self.bos + prompt.removeprefix(self.bos)

    def in_chat_format(self, messages: list[dict[str, Any]]) -> str:
        chat = chat_format(self.tokenizer, messages[0], self.spec)
        prompt = str(
            self.tokenizer.apply_chat_template(messages, chat_template=chat, tokenize=False, add_generation_prompt=True)
        )
        return prompt if self.verbatim else settled(prompt, self.thinking)

    def _filled(self, photos: int, question: str, *, first: bool) -> str:
        template = self.template if first else self.template.removeprefix(self.bos)
        template = re.sub(f"{REGIONS}(\n?)", lambda place: (PHOTO + place[1]) * photos, template)
        return template.replace(QUESTION, question)

    question_ids = zoo.Tokenizer.question_ids

    def encode_answer(self, answer: str) -> list[int]:
        """Return the tokens that follow the prompt when the two are encoded together, after closing any <think>.

        Alone, an answer would start a text, where SentencePiece puts a "▁" of its own.
        """
        if self.verbatim:
            return super().encode_answer(answer)
        prompt = "a" + self.template.rpartition(QUESTION)[2].rpartition(REGIONS)[2]
        closed = ENDING if self.thinking else ""
        ending = self._following(prompt, closed, as_text=False)
        typed = any(token in answer for token in self.special)
        return ending + self._following(prompt + closed, ("" if closed else self.lead) + answer, as_text=typed)

    def decode(self, ids: Sequence[int]) -> str:
        if not self.thinking:
            return super().decode(ids)
        # A reply that never leaves the block has no answer. The mark may be a special token, which decoding skips.
        if (close := self.special.get(CLOSE)) is not None:
            return super().decode(ids[ids.index(close) + 1 :]) if close in ids else ""
        return super().decode(ids).partition(CLOSE)[2].strip()

    def save(self, folder: Path) -> None:
        super().save(folder)
        # Some chat formats hold the day's date, and a trained model must keep the prompt that it learnt with.
        (folder / SAVED).write_bytes(self.template.encode())

    def after_answer(self, tokenizer: Any) -> str:
        """What follows an answer in the model's chat format."""
        if not tokenizer.chat_template:
            return ""
        turns = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": _ANSWER}]
        return str(tokenizer.apply_chat_template(turns, tokenize=False)).rpartition(_ANSWER)[2]

    def _following(self, prompt: str, text: str, *, as_text: bool) -> list[int]:
        """Where `text` would merge with the prompt's last token, it is encoded as at the start of a line."""
        for context in (prompt, "a\n", "a.", ""):
            before, both = (
                self.tokenizer.encode(each, add_special_tokens=False, split_special_tokens=as_text, verbose=False)
                for each in (context, context + text)
            )
            if both[: len(before)] == before:
                break
        return list(both[len(before) :])

    def _fill(self, question: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The prompt is read whole, as in the model's own training, unless the user typed a special token."""
        if any(token in question for token in self.special):
            opening, closing = (
                self.tokenizer.encode(text, add_special_tokens=False) for text in (self.opening, self.closing)
            )
            pieces = self._split(question)
            offsets = [(0, 0)] * len(opening) + pieces["offset_mapping"] + [(0, 0)] * len(closing)
            return opening + pieces["input_ids"] + closing, offsets
        pieces = self.tokenizer(
            self.opening + question + self.closing, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )

        def within(place: int) -> int:
            return min(max(place - len(self.opening), 0), len(question))

        return pieces["input_ids"], [(within(start), within(end)) for start, end in pieces["offset_mapping"]]

    def _stops(self, tokenizer: Any) -> list[int]:
        """The special token that ends a turn of the model's chat format, and its end of text."""
        ending = self.after_answer(tokenizer).lstrip()
        stops = [
            *(number for token, number in self.special.items() if ending.startswith(token)),
            tokenizer.eos_token_id,
        ]
        if not (known := [stop for stop in dict.fromkeys(stops) if stop is not None]):
            raise zoo.ZooError(f"The tokenizer of {tokenizer.name_or_path} has no token that ends a text.")
        return known
