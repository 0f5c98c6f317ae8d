import csv
import datetime
import gzip
import io
import json
import random

import openpyxl
import pytest

import zoo

HEADER = ["image", "question", "answer"]
ROWS = [
    ["a.jpg", "Who is in the café?", "None"],
    ["a.jpg", "What, then; is it?", "N/A"],
    ["b.jpg", 'Is it "007"?', "007"],
    ["b.jpg", "How much?", "1.50"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
BY_PHOTO = {photo: [{"question": q, "answer": a} for i, q, a in ROWS if i == photo] for photo in ("a.jpg", "b.jpg")}


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="q.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return zoo.read(tmp_path / name, **options)

    return read


def as_rows(data):
    return [[example.photo.source.name, example.question, *example.answers] for example in data]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book


def packed(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


SAVED = {
    "clean.csv": delimited([HEADER, *ROWS]),
    "semicolons.csv": "sep=;\n" + delimited([HEADER, *ROWS], delimiter=";"),
    "tabs.tsv": delimited([HEADER, *ROWS], delimiter="\t"),
    "byte-order-mark.CSV": "\ufeff" + delimited([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "old-mac.csv": delimited([HEADER, *ROWS], lineterminator="\r"),
    "other-names.csv": delimited([[" File Name ", "QUESTION", "Label"], *ROWS]),
    "title.csv": delimited([["Questions, March"], [], HEADER, ROWS[0], ["", "", ""], *ROWS[1:], []]),
    "index.csv": delimited([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "pasted.csv": delimited([HEADER, *ROWS]).replace(" ", "\xa0"),
    "list.json": json.dumps(RECORDS),
    "number.json": json.dumps(RECORDS).replace('"1.50"', "1.50"),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "by-id.json": json.dumps(dict(enumerate(RECORDS))),
    "by-column.json": json.dumps({name: [record[name] for record in RECORDS] for name in HEADER}),
    "pandas.json": json.dumps({name: dict(enumerate(record[name] for record in RECORDS)) for name in HEADER}),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "book.xlsx": packed(workbook([["Read me"]], [["Title"], [], HEADER, *ROWS])),
    "packed.csv.gz": gzip.compress(delimited([HEADER, *ROWS]).encode()),
    "packed.JSONL.GZ": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "pope.jsonl": "\n".join(json.dumps({"image": i, "text": q, "label": a}) for i, q, a in ROWS),
    "pmc.csv": delimited([["Figure_path", "Question", "Answer"], *ROWS]),
    "marked.json": json.dumps([{"images": [i], "question": f"<image>\n{q}", "answer": a} for i, q, a in ROWS]),
    "nested.json": json.dumps([{"id": 7, "image": i, "questions": qa} for i, qa in BY_PHOTO.items()]),
    "by-photo.json": json.dumps(BY_PHOTO),
    "side-by-side.json": json.dumps(
        [
            {"image": i, "questions": [each["question"] for each in qa], "answers": [each["answer"] for each in qa]}
            for i, qa in BY_PHOTO.items()
        ]
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_a_table_reads_as_typed(read, name):
    assert as_rows(read(SAVED[name], name)) == ROWS


def test_rows_are_numbered_as_the_user_sees_them_and_ids_are_not(read):
    assert [(e.id, e.row) for e in read(SAVED["title.csv"])] == [(1, 4), (2, 6), (3, 7), (4, 8)]
    assert [e.row for e in read(SAVED["lines.jsonl"], "q.jsonl")] == [1, 3, 5, 7]


def test_ids_are_integers_where_they_look_like_them(read):
    data = read("qid,image,question\n12,a,q\n13.0,a,q\n007,a,q\nx1,a,q\n")
    assert [example.id for example in data] == [12, 13, "007", "x1"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_by_name_and_read_with_the_option(read, encoding):
    content = SAVED["clean.csv"].encode(encoding)
    with pytest.raises(zoo.ZooError, match=r"not UTF-8.*--encoding"):
        read(content)
    assert as_rows(read(content, encoding=encoding)) == ROWS


def test_columns_map_other_names(read):
    content = delimited([["scan", "q", "truth", "answer"], *([*row, "wrong"] for row in ROWS)])
    assert as_rows(read(content, columns="image=scan, question=Q, answer=truth")) == ROWS
    with pytest.raises(zoo.ZooError, match=r"has: 'scan', 'q'.*--columns image=NAME,question=NAME"):
        read(content)
    with pytest.raises(zoo.ZooError, match="no column 'truht'"):
        read(content, columns="image=scan,question=q,answer=truht")


@pytest.mark.parametrize(
    "content",
    [
        "image,question,answer\na,q,red\nb,q,no\na,q,red\na,q,2\n",
        "image,question,answer_1,answer_2,answer_3,answer_4\na,q,red,red,,2\n",
        "image,question,answer\na,q,\"['red', 'red', '2']\"\n",
        "image,question,answer\na,q,['red' 'red' '2']\n",
        'image,question,answers\na,q,"[""red"", ""red"", 2]"\n',
        "image,question,answers\na,q,\"[{'answer': 'red'}, {'answer': 'red'}, {'answer': 2}]\"\n",
    ],
)
@pytest.mark.filterwarnings("ignore:4 rows were merged")
def test_lists_and_repeated_rows_give_several_references(read, content):
    assert read(content)[0].answers == ("red", "red", "2")


def test_merged_rows_are_said_on_the_terminal_and_in_the_report(read):
    with pytest.warns(zoo.ZooWarning, match="3 rows were merged into 2 questions"):
        data = read("image,question,answer\na,q,red\nb,q,no\na,q,pink\n")
    assert "3 rows were merged into 2 questions" in zoo.score(["red", "no"], data).notes[0]


def test_one_of_two_columns_that_differ_by_case_can_be_chosen(read):
    assert read(REFUSED["twins.csv"][0], columns="answer=Answer")[0].answers == ("no",)


def test_a_box_is_one_answer_and_different_ids_are_different_questions(read):
    data = read('id,image,question,answer\n1,a,Where?,"[1, 2]"\n2,a,Where?,left\n')
    assert [example.answers for example in data] == [("[1, 2]",), ("left",)]


def test_a_chance_repeat_in_a_large_table_stays_a_question_of_its_own():
    records = [{"image": "a.jpg", "question": f"q{n}", "answer": "a"} for n in (0, *range(2000))]
    assert len(zoo.read(records)) == 2001


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.25, "0%", "25%"),
        (datetime.date(2024, 3, 1), "mmm yyyy", "Mar 2024"),
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (4.5, '"$"#,##0.00', "$4.50"),
        (datetime.time(15, 30), "h:mm AM/PM", "3:30 PM"),
        (0.5, "# ?/?", "1/2"),
        (12, '0" cm"', "12 cm"),
    ],
)
def test_a_workbooks_cell_is_read_as_it_is_shown(read, value, number_format, shown):
    book = workbook([HEADER, ["a.jpg", "p", value], ["a.jpg", "q", 2.5], ["a.jpg", "r", True]])
    book.worksheets[1]["C2"].number_format = number_format
    assert [example.answer for example in read(packed(book), "q.xlsx")] == [shown, "2.5", "TRUE"]


def test_a_date_whose_look_depends_on_the_computer_is_refused(read):
    book = workbook([HEADER, ["a.jpg", "p", datetime.date(2024, 3, 1)]])
    book.worksheets[1]["C2"].number_format = "mm-dd-yy"
    assert "CSV" in read(packed(book), "q.xlsx")[0].problem


def test_a_merged_photo_cell_holds_for_each_of_its_rows(read):
    book = workbook([HEADER, ["a.jpg", "p", "x"], [None, "q", "y"], ["b.jpg", "r", "z"]])
    book.worksheets[1].merge_cells("A2:A3")
    assert [example.photo.id for example in read(packed(book), "q.xlsx")] == ["a", "a", "b"]


def test_of_two_sheets_of_questions_one_must_be_named(read, tmp_path):
    with pytest.raises(zoo.ZooError, match=r"q\.xlsx:Sheet1"):
        read(packed(workbook([HEADER, *ROWS], [HEADER, ROWS[0]])), "q.xlsx")
    assert as_rows(zoo.read(f"{tmp_path}/q.xlsx:Sheet1")) == ROWS


REFUSED = {
    "unclosed.csv": ('image,question,answer\na,"open,yes\nb,q,no\n', "line 2.*quotation mark"),
    "twice.csv": ("image,question,answer,answer\na,q,yes,no\n", "two columns called 'answer'"),
    "header.csv": ("image,question,answer\n", "no questions"),
    "header.xlsx": (packed(workbook([HEADER])), "no questions"),
    "empty.csv": ("", "is empty"),
    "cut.jsonl": ('{"image": "a", "question": "q"}\n{"image": ', "not valid JSON.*line 2"),
    "deep.json": ("[" * 200_000, "nested too deeply"),
    "splits.json": (json.dumps({"train": RECORDS, "test": RECORDS}), "several splits"),
    "stray.json": (json.dumps([*RECORDS, 7]), "Row 5"),
    "text.xlsx": ("image,question", "xlsx workbook"),
    "text.parquet": ("image,question", "Parquet"),
    "twins.csv": ("image,question,answer,Answer\na,q,yes,no\n", "(?s)'answer' or in 'Answer'.*answer=answer"),
    "key.json": ('{"1": {"image": "a", "question": "p"}, "1": {"image": "a", "question": "q"}}', "key '1' twice"),
    "plain.csv.gz": ("image,question", "Not a gzipped file"),
    "cut.csv.gz": (gzip.compress(SAVED["clean.csv"].encode())[:40], "ended before"),
    "archive.zip": (SAVED["book.xlsx"], "not text: it starts with b'PK"),
    "zeros.bin": (bytes(100), "not text"),
    "lines.txt": (SAVED["lines.json"], "holds JSON.*suffix"),
    "numbers.json": ("[1, 2]", "a list that starts with 1"),
    "answers.csv": ("qid,answer\n1,yes\n", "has: 'qid', 'answer'.*--annotations"),
    "old.xls": ("", "save it as xlsx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(zoo.ZooError, match=cause):
        read(content, name)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_survives_a_round_trip(read, delimiter):
    chance = random.Random(0)

    def text():
        return "".join(chance.choices("ab ,;\t\n\"'|\\=é猫", k=chance.randrange(12))).join("<>")

    rows = [[f"{n}.jpg", text(), text()] for n in range(200)]
    assert as_rows(read(delimited([HEADER, *rows], delimiter=delimiter))) == rows


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@pytest.mark.parametrize(
    "name", ["clean.csv", "list.json", "pandas.json", "lines.jsonl", "book.xlsx", "packed.csv.gz", "nested.json"]
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, name):
    chance = random.Random(0)
    whole = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    refused = 0
    for _ in range(60):
        cut = chance.randrange(len(whole))
        try:
            read(whole[:cut] + bytes(chance.choices(b'",[]{}:\n\0\xff1', k=2)) + whole[cut + 2 :], name)
        except zoo.ZooError:
            refused += 1
    assert refused > 0
