"""Cells that no spreadsheet runs as a formula, and that `zoo.read` still reads as the text that was meant.

The apostrophe that guards other tables would become part of a training answer. So a cell that needs a guard takes
another spelling that readers of VQA data already know.
"""

import json
import os
import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from zoo.errors import ZooError
from zoo.sheets import safe_cell

_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?")
_UNWRITABLE = re.compile(r"[\\\ud800-\udfff]")


def image_path(photo: Path, home: Path) -> str:
    """Return the photo's path from the table's folder, so that the two can move together."""
    name = (Path(os.path.relpath(photo, home)) if photo.drive == home.drive else photo).as_posix()
    if _UNWRITABLE.search(name):
        raise ZooError("A data file cannot name a photo whose path has a backslash or is not UTF-8. Rename it.")
    return name


def path_cell(name: str) -> str:
    """Return the path, after `./` if it would be misread."""
    return name if safe_cell(name) == name.strip() and not name.startswith("~") else f"./{name}"


def question_cell(question: str) -> str:
    """Return the question, after LLaVA's `<image>` marker if a spreadsheet would run it as a formula."""
    return question if safe_cell(question) == question else f"<image> {question}"


def answer_cell(answer: str) -> str | Decimal:
    """Return the answer; as a number or a one-item list if it would be misread as a formula or a list."""
    if isinstance(number := note_cell(answer), Decimal):
        return number
    plain = safe_cell(answer) == answer and not answer.startswith("[")
    return answer if plain else json.dumps([answer], ensure_ascii=False)


def note_cell(note: str) -> str | Decimal:
    """Return a cell of the user's own column. A negative number stays a number."""
    return Decimal(note) if _NEGATIVE.fullmatch(note) and str(Decimal(note)) == note else note


def question_in(cell: str) -> str:
    """Undo `question_cell`."""
    rest = cell.removeprefix("<image> ")
    return rest if question_cell(rest) == cell else cell


def answer_in(cell: str) -> str:
    """Undo `answer_cell`."""
    with suppress(ValueError, RecursionError):
        if cell.startswith("[") and len(listed := json.loads(cell)) == 1 and isinstance(listed[0], str):
            return listed[0]
    return cell
