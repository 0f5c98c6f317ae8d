"""Which of the arguments of `zoo ask` are photos, and which are questions."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from zoo.errors import ZooError
from zoo.files import as_path

_SENTENCE = re.compile(r"\s|[?？]$|^$")


def photos_and_questions(words: Sequence[str], *, needs_photo: bool) -> tuple[list[Path], list[str]]:
    """Divide the arguments. The first is a photo, a folder or a photo's id, unless it can only be a question.

    There may be no question, since a model may have its own.
    """
    first, *rest = words
    is_question = (_SENTENCE.search(first) or not rest) and not os.path.lexists(as_path(first) if first else "")
    count = 0
    if needs_photo or not is_question or (_is_photo(first) if rest else _is_surely_photo(first)):
        count = 1 + len(list(takewhile(_is_photo, rest[:-1])))
    photos, questions = list(map(as_path, words[:count])), list(words[count:])
    if all(map(_is_surely_photo, questions)):
        return list(map(as_path, words)), []
    if late := next(filter(_is_surely_photo, questions), None):
        raise ZooError(f"The photo {late} follows the question {questions[0]!r}. Put the photos first.")
    return photos, questions


def _is_photo(word: str) -> bool:
    """Say whether this names an image or a PDF: by its suffix, so that a missing one is reported, or by its content."""
    from zoo.parts.image_files import is_image
    from zoo.parts.pdf import is_pdf, split_page

    path = as_path(split_page(word)[0])
    return is_pdf(path) or is_image(path)


def _is_surely_photo(word: str) -> bool:
    """Say whether this could be no question. "What is in a.jpg" could."""
    return _is_photo(word) and (not _SENTENCE.search(word) or os.path.lexists(as_path(word)))
