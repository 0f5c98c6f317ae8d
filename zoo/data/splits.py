"""Dividing a split by photo, and finding the photos that two splits share."""

from hashlib import sha256

from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.parts.photo import Photo


def hold_out(data: Dataset, share: float = 0.1, *, by_content: bool = True) -> tuple[Dataset, Dataset]:
    """(train, val), with `share` of the photos in val, chosen by their names.

    Copies of a photo count as one, and stay on one side. Runs of edition 1 went without `by_content`.
    """
    if not 0 < share < 1:
        raise ZooError(f"The share to hold out must lie between 0 and 1, not {share}.")
    copies: dict[str, list[Photo]] = {}
    for photo in data.photos():
        copies.setdefault(_fingerprint(photo) if by_content else photo.key, []).append(photo)
    if len(copies) < 2:
        raise ZooError(
            "All the questions are about one photo, so none can be held out for validation. "
            "Add photos, or give validation data with --val."
        )
    # Namesakes tie, and their content decides, so that the order of the rows does not.
    order = sorted(sorted(copies) if by_content else copies, key=lambda each: _hash(min(map(_name, copies[each]))))
    count = min(max(round(share * len(order)), 1), len(order) - 1)
    held = {photo.key for each in order[:count] for photo in copies[each]}
    return (
        data.subset(example for example in data if example.photo.key not in held),
        data.subset(example for example in data if example.photo.key in held),
    )


def shared_photos(a: Dataset, b: Dataset) -> int:
    """How many photos are in both, under any name."""
    return len(fingerprints(a) & fingerprints(b))


def fingerprints(data: Dataset) -> set[str]:
    """A short hash for each photo: of its content, or of its id where the file is absent."""
    return {_fingerprint(photo)[:12] for photo in data.photos()}


def longest_answers(data: Dataset, count: int) -> Dataset:
    """The `count` questions whose longest reference has the most words, in their own order."""
    from nltk.tokenize import NLTKWordTokenizer

    tokenize = NLTKWordTokenizer().tokenize
    words = {answer: len(tokenize(answer)) for answer in {a for example in data for a in example.answers}}
    ranked = sorted(range(len(data)), key=lambda i: -max(map(words.__getitem__, data[i].answers), default=0))
    return data.subset(data[index] for index in sorted(ranked[:count]))


def _fingerprint(photo: Photo) -> str:
    try:
        return photo.digest()
    except ZooError:
        return _hash(photo.id)


def _name(photo: Photo) -> str:
    return photo.id or photo.key


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
