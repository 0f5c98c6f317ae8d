import pytest

import zoo


@pytest.fixture
def scored():
    """The report on predictions against references, each question with a photo of its own."""

    def scored(predictions, references, metrics=None):
        records = [{"image": f"{n}.jpg", "question": "q", "answers": each} for n, each in enumerate(references)]
        return zoo.score(predictions, records, metrics=metrics)

    return scored
