"""The published files of docs/data.md that have no folder in tests/cases, each as one record in its layout."""

import pytest

import zoo

CHOICES = ("CT", "MRI")
LAYOUTS = {
    "textvqa": ({"data": [{"question_id": 1, "image_id": "a", "question": "q", "answers": ["MRI"] * 10}]}, {}, ()),
    "st-vqa": (
        {"data": [{"question_id": 1, "file_path": "x/a.jpg", "question": "q", "answers": ["MRI"], "set_name": "val"}]},
        {"format": "docvqa"},
        (),
    ),
    "slake": ([{"qid": 1, "img_id": 7, "img_name": "x/a.jpg", "question": "q", "answer": "MRI"}], {}, ()),
    "seed-bench": (
        {
            "question_type": {"Scene Understanding": 1},
            "questions": [
                {
                    "question_id": "1",
                    "data_id": "a",
                    "question": "q",
                    "choice_a": "CT",
                    "choice_b": "MRI",
                    "answer": "B",
                }
            ],
        },
        {"columns": "image=data_id"},
        CHOICES,
    ),
    "mmmu": (
        [
            {
                "id": 1,
                "image_1": "a.jpg",
                "image_2": None,
                "question": "q\n<image 1>",
                "options": "['CT', 'MRI']",
                "answer": "B",
            }
        ],
        {},
        CHOICES,
    ),
    "ai2d": ([{"image": "a.jpg", "question": "q", "options": list(CHOICES), "answer": n} for n in "10"], {}, CHOICES),
    "pmc-vqa": (
        [
            {
                "Figure_path": "a.jpg",
                "Question": "q",
                "Answer": "MRI",
                "Choice A": " A:CT ",
                "Choice B": " B:MRI ",
                "Answer_label": "B",
            }
        ],
        {},
        CHOICES,
    ),
}


@pytest.mark.parametrize(("records", "options", "choices"), LAYOUTS.values(), ids=list(LAYOUTS))
def test_a_documented_benchmark_reads_with_its_documented_options(records, options, choices):
    data = zoo.read(records, **options)
    first = data[0]
    assert (first.id, first.photo.id, first.question, first.answer, first.choices) == (1, "a", "q", "MRI", choices)
    assert data.metric == ("anls" if "format" in options else "accuracy")
