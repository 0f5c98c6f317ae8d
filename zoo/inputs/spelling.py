"""Warnings about text that does not survive a tokenizer."""

import warnings
from collections.abc import Mapping, Sequence

from zoo.data.answers import normalise_answer
from zoo.errors import CutWarning, ZooWarning
from zoo.parts.tokenizer import Tokenizer


def warn_of_cuts(cuts: int, questions: int) -> None:
    if cuts:
        message = f"{cuts:,} of {questions:,} questions were cut to fit the text model's `limit`."
        warnings.warn(message, CutWarning, stacklevel=3)


def warn_of_unspellable(tokenizer: Tokenizer, tokens: Mapping[str, Sequence[int]], answers: Sequence[str]) -> None:
    """Of answers whose own `tokens` would be scored wrong, however well they are learnt."""
    written = {answer: tokenizer.decode(tokens[answer]) for answer in set(answers)}
    altered = {answer for answer, text in written.items() if _scored_as(text) != _scored_as(answer)}
    if lost := [answer for answer in answers if answer in altered]:
        warnings.warn(
            f"The tokenizer cannot spell {len(lost):,} of the {len(answers):,} training answers: {lost[0][:40]!r} "
            f"comes out as {written[lost[0]][:40]!r}. A classifier, the gru head or gpt2 can give any answer.",
            ZooWarning,
            stacklevel=3,
        )


def _scored_as(answer: str) -> str:
    return normalise_answer(answer, official=False)
