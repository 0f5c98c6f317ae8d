"""Which column of a results table holds the predictions. A copy of the truth is never taken for them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from zoo.data.answers import plain_form
from zoo.data.examples import Example
from zoo.data.naming import by_letter, by_text
from zoo.errors import AmbiguityError, ZooError

Columns = Mapping[str, Sequence[Any]]

_PREDICTION = re.compile(r"pred(?:ict(?:ions?|ed)?)?(?:answer|ans|text|label|choice|option)?")
_REPLY = re.compile(r"(?:model|generated|raw)?(?:responses?|outputs?|text|generation|completion|reply|content)")
_GENERATED = re.compile(r"(?:model|generated|raw)?(?:responses?|outputs?|generation|completion|reply)")
_ID = re.compile(r".*ids?|index|idx|image|key")
_ENDS_IN_ID = re.compile(r"(?i:(?<![a-z])(?:q?id|uuid|index|idx)s?)$|[a-z]I[dD]$")
_ID_VALUE = re.compile(r"\S*\d\S*|\S{16,}")
_NUMBER = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?")
_NEARLY_ALL = 0.9
_SAMPLE = 2000


def folded(column: str) -> str:
    """Return the last step of a column's name, without letter case or marks."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?:\.\d+)+$", "", column).rpartition(".")[2]).lower()


def is_id(column: str) -> bool:
    return bool(_ID.fullmatch(folded(column)))


def names_a_reply(column: str) -> bool:
    return any(pattern.fullmatch(folded(column)) for pattern in (_PREDICTION, _REPLY))


def prediction_column(columns: Columns, examples: Sequence[Example], key: str, name: str) -> str:
    """Choose among `columns`, whose rows answer `examples`. `key` is what the benchmark calls a prediction.

    A name only nominates a column. If that column holds the truth, any other that could be the predictions is a rival.
    """
    if not columns:
        raise ZooError(f"There is no column of predictions in {name}.")
    step = -(-len(examples) // _SAMPLE)
    examples, texts = examples[::step], {column: [*map(text_of, cells[::step])] for column, cells in columns.items()}
    own = [column for column, cells in texts.items() if not _is_copied(column, cells, examples)]
    answered = sum(bool(each.references) for each in examples)
    if all(sum(map(_is_right, texts[column], examples)) == answered for column in own if _is_named(column, key)):
        # One file may hold the questions and the replies, which then look like a copy of the data.
        own += [column for column in texts if column not in own and _GENERATED.fullmatch(folded(column))]
    sure = [
        column for column in own if _PREDICTION.fullmatch(folded(column)) or folded(column) == folded(key) != "answer"
    ]
    named = sure or [column for column in own if names_a_reply(column) or folded(column).endswith("answer")]
    true = [column for column in own if is_truth(texts[column], examples)]
    if len(named) > 1:  # such as `answer`, copied from the data, beside `response`
        named = [column for column in named if column not in true or names_a_reply(column)] or named[:1]
    vague = not (named and (sure or names_a_reply(named[0])))  # as `answer` is, which a copy of the truth may have
    doubted = vague or is_truth(texts[named[0]], examples, 1.0 if sure else _NEARLY_ALL)
    # The other fields of a nested reply describe it.
    roots = {column.partition(".")[0] for column in named if "." in column}
    others = [each for each in own if each not in {*named, *true} and each.partition(".")[0] not in roots]
    rivals = [
        column
        for column in others
        if (doubted and _could_answer(column, texts[column], examples, bool(sure)))
        or (not (sure and sure[0] not in true) and _sounds_like_answers(texts[column], examples))
    ]
    found = list({tuple(texts[column]): column for column in reversed([*named, *rivals])}.values())[::-1]
    if len(found) == 1 and named:
        return found[0]
    listed = ", ".join(map(repr, list(columns)[:20]))
    raise AmbiguityError(
        f"The predictions in {name} could be in {' or '.join(map(repr, found[:8]))}."
        if found[1:]
        else f"No column of {name} is named for predictions. Beside any ids, it has: {listed}.",
        ((f"If they are in {column!r}", "--prediction", column) for column in (found or true)[:8]),
    )


def _is_named(column: str, key: str) -> bool:
    return names_a_reply(column) or folded(column).endswith("answer") or folded(column) == folded(key)


def text_of(cell: Any) -> str:
    return " ".join(map(text_of, cell)) if isinstance(cell, list) else "" if cell is None else str(cell).strip()


def is_truth(texts: Sequence[str], examples: Sequence[Example], share: float = _NEARLY_ALL) -> bool:
    """Say whether nearly all of a column is right, in any form in which data gives its answers."""
    return sum(map(_is_right, texts, examples)) >= share * len(texts)


def holds_questions(texts: Sequence[str], examples: Sequence[Example], share: float = 1.0) -> bool:
    """Say whether a column repeats each question, perhaps within a prompt or without its hint."""
    pairs = zip(texts, (example.question for example in examples), strict=True)
    held = sum(question in text or (bool(text) and question.endswith(f"\n{text}")) for text, question in pairs)
    return held >= share * len(texts)


def _is_right(text: str, example: Example) -> bool:
    references = example.references
    if not references or (normal := plain_form(text)) in map(plain_form, references):
        return bool(references)
    if references[1:] and all(f" {plain_form(each)} " in f" {normal} " for each in references):
        return True
    if example.answer not in example.choices:
        return False
    place = example.choices.index(example.answer)
    return by_letter(text, example.choices) == example.answer or text in (str(place), str(place + 1))


def _is_copied(column: str, texts: Sequence[str], examples: Sequence[Example]) -> bool:
    """Say whether a column repeats what the data says of each question, other than its answer."""
    if _PREDICTION.fullmatch(folded(column)):
        return False
    if folded(column) == "question" or (holds_questions(texts, examples) and not names_a_reply(column)):
        return True
    known = (
        (
            each.question,
            each.photo_id,
            each.answer_type,
            each.question_type,
            text_of(each.fields.get(column)),
            *each.choices,
        )
        for each in examples
    )
    if len(column) == 1 or not (names_a_reply(column) or folded(column) == "answer"):
        names = (text.replace("\\", "/").rpartition("/")[2].rpartition(".")[0] for text in texts)
        if all(name and name == each.photo_id for name, each in zip(names, examples, strict=True)):
            return True
    return all(
        text in (own if len(folded(column)) == 1 else own[:5]) for text, own in zip(texts, known, strict=True)
    ) and any(texts)


def _could_answer(column: str, texts: Sequence[str], examples: Sequence[Example], words_only: bool) -> bool:
    """Say whether a column could hold predictions. Ids, a constant label and numbers unlike any answer cannot."""
    if _ENDS_IN_ID.search(column) and (len(set(texts)) == 1 or all(map(_ID_VALUE.fullmatch, texts))):
        return False
    if len(set(texts)) == 1 < len(texts) and not _sounds_like_answers(texts, examples):
        return False
    numbers = [
        answer
        for each in examples
        for answer in ("0",) * bool(each.choices) + each.answers
        if _NUMBER.fullmatch(answer)
    ]
    numbers *= not words_only
    decimals = any("." in number for number in numbers)
    return any(text and (not _NUMBER.fullmatch(text) or decimals or (numbers and "." not in text)) for text in texts)


def _sounds_like_answers(texts: Sequence[str], examples: Sequence[Example]) -> bool:
    """Say whether most of a column is words that answer some question of the data."""
    known = {plain_form(answer) for example in examples for answer in example.answers}
    alike = sum(
        not _NUMBER.fullmatch(text)
        and bool(plain_form(text) in known or by_text(text, each.choices) or by_letter(text, each.choices))
        for text, each in zip(texts, examples, strict=True)
    )
    return 2 * alike > len(texts)
