"""What a model remembers of its training data, so that its scores can be put in context without that data."""

from collections import Counter, defaultdict
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from zoo.data.answers import normalise_answer, opening
from zoo.data.examples import Dataset
from zoo.data.splits import fingerprints

_ANY_QUESTION = ""


class TrainingSummary(BaseModel):
    """Stored inside saved models. It holds no path."""

    model_config = ConfigDict(frozen=True)

    questions: int
    prior: dict[str, tuple[str, int]] = Field(
        description="For a question's first two words, the commonest answer and its count; for any, under ''."
    )
    answers: tuple[str, ...] = Field(description="Every reference, normalised.")
    photos: str = Field(description="The photos' fingerprints, joined by spaces.")

    @classmethod
    def of(cls, data: Dataset) -> Self:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example in data:
            if example.answers:
                answer = normalise_answer(example.answer, official=False)
                counts[opening(example.question)][answer] += 1
                counts[_ANY_QUESTION][answer] += 1
        answers = {answer for example in data for answer in example.answers}
        return cls(
            questions=len(data),
            prior={start: tally.most_common(1)[0] for start, tally in sorted(counts.items())},
            answers=tuple(sorted(set(map(normalise_answer, answers)))),
            photos=" ".join(sorted(fingerprints(data))),
        )

    def merged(self, other: "TrainingSummary") -> "TrainingSummary":
        """After training on `other` too. Where the two priors differ, the answer seen more often stays."""
        prior = dict(self.prior)
        for start, (answer, count) in other.prior.items():
            kept, kept_count = prior.get(start, (answer, 0))
            if kept == answer:
                prior[start] = answer, count + kept_count
            elif count >= kept_count:
                prior[start] = answer, count
        return TrainingSummary(
            questions=self.questions + other.questions,
            prior=prior,
            answers=tuple(sorted({*self.answers, *other.answers})),
            photos=" ".join(sorted({*self.photos.split(), *other.photos.split()})),
        )

    def guess(self, question: str) -> str:
        """The question prior's answer."""
        return (self.prior.get(opening(question)) or self.prior.get(_ANY_QUESTION, ("", 0)))[0]

    def shared_photos(self, data: Dataset) -> int:
        """How many of this split's photos were trained on."""
        return len(fingerprints(data).intersection(self.photos.split()))
