"""Rows of image, question and answer, in any kind of table."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import zoo
from zoo_plugins.formats import identity
from zoo_plugins.formats.answer_keys import with_choices
from zoo_plugins.formats.cells import Row, column_names, warn
from zoo_plugins.formats.columns import Columns, Roles, usual_names
from zoo_plugins.formats.joining import ANSWER_ROLES, with_annotations
from zoo_plugins.formats.named import NAME, described, named_examples, wide_rows
from zoo_plugins.formats.rivals import agreed_answers, settled

_FILE_NAME = re.compile(r".+\.[A-Za-z]{3,4}")


class Table(zoo.Format):
    __doc__ = f"""Reads a table with a row for each question, or for each photo. It is the format of last resort.

Columns take their roles by these names, whatever their letter case, spaces and underscores:

{usual_names()}

A `split` column is known by a name such as split or is_test, or by values such as train and test. A `group` column
must always be named.

--columns ROLE=NAME names any other, by name, number or dotted path. A table without a header is read by number, as
in image=1,question=2,answer=3. A hint goes before its question.

Ids come from the id column, or a distinct `index`. Where they are missing or repeat, questions are numbered from 1.

Several references come from a list, from answer_1, answer_2 and so on, from `a<OR>b`, or from rows that differ only
in their answer. Without ids, such rows stay apart where they are fewer than one in a thousand. In a CSV file,
['red', 'dark red'] is a list if every cell of its column is one, or if the column has the role `answers`.

Choices come from a list, an object keyed by letter, or columns such as A, B, C; option_1, option_2; choice_a,
choice_b; or answer1, answer2 beside correct_answer. Where only the wrong ones are listed, the right one takes each
place in turn. Options that end the question, as "A: blue, B: red", become its choices if the answer is their
letter. One reading holds for the whole answer column: as text, letter, or place from 0 or 1. Rows with the ids
index + k·10⁶ are MMBench's rotations, which make `circular` the headline.

Several photos come from image_1, image_2 and so on, of which any may be blank, or from a list in one cell. In a CSV
file that is ['a.jpg', 'b.jpg'], [a.jpg, b.jpg], or names with their suffixes between commas, semicolons, bars or
spaces. Under the role `images` they need no suffixes, and a blank means no photo. A cell that is one existing
file's name is never divided.

`<image 2>` in a question or a choice names the second photo, or the second photo column. Bare `<image>` markers
take the photos in order, and a lone one takes them all. A marker that only stands beside a question about one photo
is dropped.

Cells may be divided by commas, semicolons, tabs or bars. JSON records may lie under a key, be keyed by id or by
column, or be nested under their photo. Parquet may have the hub's embedded photos and class labels. A workbook's
merged cell holds for each of its rows.

These are refused: two columns of one name, a key twice in one JSON object, several sheets of questions until one is
named, and a workbook's date in the computer's own short format, which has no one look.
"""

    def recognises(self, source: zoo.Source) -> bool:
        return True  # so that it can say what the file lacks

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        columns = Columns({role: name for role, name in source.columns.items() if role != "questions"})
        if not (rows := self.rows(source, columns)):
            return []
        roles = settled(source, columns.roles(column_names(rows)), rows)
        if NAME in rows[0][1]:
            return identity.numbered_if_need_be(named_examples(source, roles, rows))
        if (more := roles.pop("more_questions", None)) and "numbered" in roles:
            raise zoo.AmbiguityError(
                f"{source} has several questions to a row, as {more[0]!r}. Give each a row of its own.",
                [
                    (
                        "To read only the first of each",
                        "--columns",
                        f"answer={(roles.get('answer') or roles['numbered'])[0]}",
                    )
                ],
            )
        rivals = [] if "answer" in columns.chosen else roles.get("answer", [])
        readings = {name: with_choices(source, {**roles, "answer": [name]}, rows) for name in rivals}
        examples = agreed_answers(source, readings) if readings else with_choices(source, roles, rows)
        if any("<AND>" in answer for example in examples for answer in example.answers):
            warn("Some references join parts with <AND>, and need a judge. Here only the whole text matches them.")
        if "id" not in roles and "id" not in columns.chosen:
            examples = identity.with_index_as_id(examples)
        by_id = identity.ids_tell_apart(examples)
        examples = identity.merged(examples, by_id=by_id)
        if by_id and any(example.id != "" for example in examples):
            # An id that is still repeated belongs to a row with a fault, which is then listed.
            examples = [replace(each, id=f"row {each.row}") if each.id == "" else each for each in examples]
            examples = identity.with_rotations(examples)
        elif source.annotations:
            raise zoo.ZooError(f"The ids of {source} repeat or are missing, so annotations cannot be joined by them.")
        else:
            examples = identity.numbered_if_need_be(examples)
        if any(example.rotations for example in examples):
            self.metric = "circular"
        return examples

    def rows(self, source: zoo.Source, columns: Columns) -> list[Row]:
        """Find the table, with a row for each question."""
        if chosen := source.columns.get("questions"):
            if (wide := wide_rows(source, columns, chosen)) is None:
                raise zoo.ZooError(f"questions= needs one column of photos in {source}, and goes only with image=NAME.")
            return wide
        finder = columns
        if source.annotations:  # the answers' columns are not to be looked for among the questions
            finder = Columns({role: name for role, name in columns.chosen.items() if role not in ANSWER_ROLES})
        by_number = all(columns.chosen.get(role, "").isdecimal() for role in ("image", "question"))
        rows = _numbered(source, columns) if by_number else None
        if rows is None and (rows := source.rows(finder.is_header)) is None:
            with suppress(zoo.ZooError):  # what is no table at all is better explained below
                rows = None if columns.chosen else _without_header(source, columns)
        if (rows is None or (rows and described(list(rows[0][1])))) and (wide := wide_rows(source, columns, None)):
            return wide
        if rows is None:
            raise zoo.ZooError(finder.complaint(source))
        rows = finder.with_paths(rows, source)
        rows = list(_one_question_each(rows, finder.roles(column_names(rows)))) if rows else rows
        return with_annotations(rows, source) if source.annotations else rows


def _numbered(source: zoo.Source, columns: Columns) -> list[Row] | None:
    """Where columns are named by number, the first row is a header if it names no file and the second does."""
    rows = source.rows(None)
    if rows and rows[1:]:
        first, second = (str(record.get(columns.chosen["image"])) for _, record in rows[:2])
        usual = Columns({}).roles(rows[0][1].values()).keys() & {"image", "question"}
        if not _FILE_NAME.fullmatch(first) and (usual or _FILE_NAME.fullmatch(second)):
            return rows[1:]
    return rows


def _without_header(source: zoo.Source, columns: Columns) -> list[Row] | None:
    """Three columns have one reading, if one holds files' names and just one other holds question marks."""
    rows = source.rows(None) or []
    cells = {name: [str(record.get(name)) for _, record in rows] for name in column_names(rows)}
    photos = [name for name, texts in cells.items() if all(map(_FILE_NAME.fullmatch, texts))]
    questions = [name for name, texts in cells.items() if any("?" in text for text in texts)]
    if len(cells) != 3 or len(photos) != 1 or len(questions) != 1 or photos == questions:
        return None
    [answer] = cells.keys() - {*photos, *questions}
    columns.chosen.update(image=photos[0], question=questions[0], answer=answer)
    return rows


def _one_question_each(rows: list[Row], roles: Roles) -> Iterator[Row]:
    """A photo's row may list its questions, with their answers and ids in lists of the same length."""
    column, photos = roles["question"][0], [*roles.get("image", ()), *roles.get("more_images", ())]
    for row, record in rows:
        questions = record.get(column)
        if not (isinstance(questions, list) and questions):
            yield row, record
            continue
        lists = {name: cell for name, cell in record.items() if isinstance(cell, list) and name not in photos}
        if any(len(lists.get(name, ())) != len(questions) for name in roles.get("answer", ())):
            yield row, record  # which is then reported
            continue
        for place in range(len(questions)):
            yield row, {**record, **{name: cell[place] for name, cell in lists.items() if len(cell) == len(questions)}}
