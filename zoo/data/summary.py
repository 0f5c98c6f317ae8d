"""What a model remembers of its training data, so that its scores can be put in context without that data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from zoo.data.answers import normalise_answer, opening
from zoo.data.copies import fingerprints, matching
from zoo.data.examples import Dataset, Example, photos_of
from zoo.data.groups import content_hash, text_hash

_ANY_QUESTION = ""


class TrainingSummary(BaseModel):
    """Summarises a model's training data, without any path. It is saved, but never uploaded or exported."""

    model_config = ConfigDict(frozen=True)

    questions: int
    prior: dict[str, tuple[str, int]] = Field(
        description="For a question's first two words, the commonest answer and its count; for any, under ''."
    )
    answers: tuple[str, ...] = Field(description="Every reference, normalised.")
    photos: str = Field(description="Hashes of the photos' content and of the groups, joined by spaces.")
    looks: tuple[str, ...] = Field(default=(), description="The photos' perceptual fingerprints, for near-copies.")

    @classmethod
    def of(cls, data: Dataset) -> Self:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        spelling: dict[str, str] = {}
        for example in data:
            if example.answers:
                answer = spelling.setdefault(normalise_answer(example.answer, official=False), example.answer.lower())
                counts[opening(example.question)][answer] += 1
                counts[_ANY_QUESTION][answer] += 1
        answers = {answer for example in data for answer in example.answers}
        return cls(
            questions=len(data),
            prior={start: tally.most_common(1)[0] for start, tally in sorted(counts.items())},
            answers=tuple(sorted(set(map(normalise_answer, answers)))),
            photos=" ".join(sorted(set().union(*_hashes(data)))),
            looks=tuple(sorted(set(filter(None, fingerprints(data.photos()))))),
        )

    def merged(self, other: "TrainingSummary") -> "TrainingSummary":
        """Combine this summary with `other`. Where the two priors differ, the answer seen more often stays."""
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
            looks=tuple(sorted({*self.looks, *other.looks})),
        )

    def guess(self, question: str) -> str:
        """Return the commonest training answer for the question's first two words: the question prior."""
        return (self.prior.get(opening(question)) or self.prior.get(_ANY_QUESTION, ("", 0)))[0]

    def trained_on(self, data: Dataset) -> list[bool]:
        """Say of each question whether its photo, a near-copy of it, or its group was trained on."""
        known, photos = set(self.photos.split()), data.photos()
        copies = {photo.key for photo, found in zip(photos, matching(photos, self.looks), strict=True) if found}
        return [
            any(photo.key in copies for photo in each.photos) or not known.isdisjoint(own)
            for each, own in zip(data, _hashes(data), strict=True)
        ]

    def shared_photos(self, data: Dataset) -> int:
        """Count the photos of this split that were trained on, or that share a question with one that was."""
        return len(photos_of(compress(data, self.trained_on(data))))


def _hashes(data: Sequence[Example]) -> list[tuple[str, ...]]:
    photos = {key: content_hash(photo)[:12] for key, photo in photos_of(data).items()}
    return [
        (
            *(photos[photo.key] for photo in each.photos),
            *([text_hash(f"group {each.group}")[:12]] if each.group else ()),
        )
        for each in data
    ]
