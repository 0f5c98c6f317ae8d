"""Keeping answers to their question's type: by ranking where a model can rank, and by reading a reply where not."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from zoo.data.answers import plain_form
from zoo.data.corrections import correction_after
from zoo.data.examples import MAX_CHOICES, Example
from zoo.data.naming import choice_named
from zoo.data.questions import CHOICE, FREE, INTEGER, NUMBERS, YES_NO, Question
from zoo.data.repertoire import Repertoire
from zoo.data.replies import final_answer
from zoo.errors import ZooError, ZooWarning
from zoo.inference.answer import Alternative, Answer
from zoo.inference.request import Request
from zoo.inputs.prompts import BRIEF

Ask = Callable[[Sequence[Example], Request], list[Answer]]
_COUNTS = tuple(map(str, range(21)))
"""What is ranked for a model that writes no number. A number that it does write may have any size."""
_COUNT_TOKENS = 24
_VERDICT = re.compile(r"\W*(yes|no)[*_]*(?:[,.!;:\n]| [-–—] )(?!\s*(?:and|or)\b)", re.IGNORECASE)
_COUNTED = re.compile(
    r"(?:(?P<lead>there is|there are|there's|i see|i can see|i count|(?:image|photo|picture) (?:shows|has|contains)) )?"
    r"(?:(?:exactly|only|just|a total of) )?(?P<count>\w+)(?P<rest>(?: [^\W\d]+)*)"
)
_VAGUE = re.compile(
    r"\b(?:or|to|and|but|not|cannot|plus|more|least|most|maybe|perhaps|possibly|half|of|way|idea|clear|pairs?|groups?"
    r"|dozens?|hundreds?|thousands?|millions?)\b"
)


def is_typed(example: Example) -> bool:
    """Say whether the example's definition limits its answer. Choices of its own come first."""
    question = example.definition
    if question is None or example.lettered or example.choices not in ((), question.choices):
        return False
    return bool(question.choices) or question.type == INTEGER


def answer_in_type(
    examples: Sequence[Example],
    request: Request,
    ask: Ask,
    *,
    own: Repertoire,
    listed: Sequence[str] | None,
    chat: bool,
    thinks: bool,
) -> list[Answer]:
    """Answer with a model, each question within its type. `listed` holds its answers, if it picks from a list.

    A count is the number that the model writes. If it writes none, as in "many", the counts up to 20 are ranked.
    """
    typed = {place: each for place, each in enumerate(examples) if request.choices is None and is_typed(each)}
    if not typed:
        return ask(examples, request)
    if request.on_text and examples[1:]:
        raise ZooError("on_text follows one answer as it is written. Ask one question at a time.")
    free = {place: each for place, each in enumerate(examples) if place not in typed}
    answers = dict(zip(free, ask([*free.values()], request) if free else (), strict=True))
    questions = {place: each.definition for place, each in typed.items() if each.definition}
    exact = replace(request, min_confidence=0.0, temperature=0.0, on_text=None)
    exact = replace(exact, prompt=None) if request.prompt == BRIEF else exact  # the hint says as much

    @cache
    def is_new(question: Question) -> bool:
        return own.find(question.text) is None

    @cache
    def candidates(question: Question) -> dict[str, str]:
        if listed is not None:
            return _on_the_list(question, listed, warn=is_new(question))
        return _spellings(question.choices or _COUNTS, freely=chat and is_new(question) and not request.lettered)

    def posed(place: int, choices: Sequence[str]) -> Example:
        example, question = typed[place], questions[place]
        hint = _hint(question) if chat and is_new(question) else ""
        return replace(example, question=example.question + hint, choices=tuple(choices))

    if counts := [place for place, question in questions.items() if listed is None and not question.choices]:
        brief = exact if thinks else replace(exact, max_tokens=min(exact.max_tokens, _COUNT_TOKENS))
        for place, written in zip(counts, ask([posed(place, ()) for place in counts], brief), strict=True):
            if not written.cut and read_reply(questions[place], written.text) is not None:
                texts = (written.text, *(other.text for other in written.alternatives))
                answers[place] = _summed(written, {text: read_reply(questions[place], text) for text in texts})
    for place in (place for place in typed if place not in answers and not candidates(questions[place])):
        answers[place] = Answer(text="", confidence=0.0)
    if ranked := [place for place in typed if place not in answers]:
        found = ask([posed(place, list(candidates(questions[place]))) for place in ranked], exact)
        for place, answer in zip(ranked, found, strict=True):
            answers[place] = _summed(answer, dict(candidates(questions[place])))
    for place, example in typed.items():
        answer = answers[place] = replace(answers[place], question=example.question)
        sure = answer.confidence if answer.calibrated is None else answer.calibrated
        if answer.text and sure < request.min_confidence:
            every = Alternative(answer.text, answer.confidence), *answer.alternatives
            answers[place] = replace(answer, text="", abstained=True, alternatives=every)
        elif request.on_text:
            request.on_text(answer.text)
    return [answers[place] for place in range(len(examples))]


def for_reply(example: Example, chat: bool) -> Example:
    """Return the example as it is put to a predictor that only replies, so that the reply can be of its type."""
    if (question := example.definition) is None or question.type == FREE:
        return example
    if chat and question.type != CHOICE:
        return replace(example, question=example.question + _hint(question))
    return replace(example, choices=tuple(question.choices))


def read_reply(question: Question, reply: str, *, lettered: bool = False) -> str | None:
    """Return the answer of the question's type that a reply plainly gives, or None. It never guesses."""
    if question.type == FREE:
        return reply.strip()
    if question.type == CHOICE:
        return choice_named(reply, question.choices, letters_first=lettered)
    said = final_answer(reply)
    if (plain := question.read(said)) is not None or correction_after(said, 0):
        return plain
    if question.type == YES_NO:
        return verdict[1].lower() if (verdict := _VERDICT.match(said)) else None
    counted = _COUNTED.fullmatch(plain_form(said.replace("*", "")).replace(" no 1", " no person"))
    if not counted or _VAGUE.search(counted["rest"]) or NUMBERS.keys() & counted["rest"].split():
        return None
    if counted["count"] == "none" and counted["rest"] and not counted["lead"]:  # "None can be counted"
        return None
    return "0" if counted["lead"] and counted["count"] == "no" else question.read(counted["count"])


def _hint(question: Question) -> str:
    return f" Answer with {question.takes}." if question.type != FREE else ""


def _spellings(choices: Sequence[str], *, freely: bool) -> dict[str, str]:
    """Return each candidate with the choice that it spells. A chat model's "Yes." counts towards "yes"."""
    spellings = {choice: choice for choice in choices}
    for choice in choices if freely and 3 * len(choices) <= MAX_CHOICES else ():
        capital = choice[0].upper() + choice[1:]
        spellings = {capital: choice, f"{capital}.": choice} | spellings
    return spellings


def _on_the_list(question: Question, listed: Sequence[str], *, warn: bool) -> dict[str, str]:
    """Return those of a classifier's answers that are of the question's type, each with the answer that it spells."""
    choices = {plain_form(choice): choice for choice in question.choices}
    read = {each: choices.get(plain_form(each)) if choices else question.read(each) for each in listed}
    found = dict([(each, answer) for each, answer in read.items() if answer][:MAX_CHOICES])
    lack = f"This model picks from a fixed list of answers, which for {question.key!r} lacks"
    if not found:
        message = f"{lack} {question.takes}, so that answer is empty. Use a model that writes, such as blip-vqa."
        warnings.warn(message, ZooWarning, stacklevel=2)
    elif warn and (missing := [choice for choice in question.choices if choice not in found.values()]):
        warnings.warn(f"{lack} {', '.join(map(repr, missing))}. It ranks the others.", ZooWarning, stacklevel=2)
    return found


def _summed(answer: Answer, meanings: dict[str, str | None]) -> Answer:
    """Return the answer with the confidences of one meaning's spellings added up."""
    shares: Counter[str] = Counter()
    for text, confidence in ((answer.text, answer.confidence), *answer.alternatives):
        if meaning := meanings[text]:
            shares[meaning] += confidence  # type: ignore[assignment]
    (text, confidence), *others = shares.most_common()
    return replace(
        answer,
        text=text,
        confidence=min(confidence, 1.0),
        calibrated=answer.calibrated if confidence == answer.confidence else None,
        alternatives=tuple(Alternative(*other) for other in others),
    )
